#!/usr/bin/env bash
# Usage: cart.sh RATE < order
# Prints an order's total in cents. Each line of an order is "PRICE QUANTITY",
# and RATE is the tax in hundredths of a percent.
set -eu

rate=$1 total=0
while read -r price quantity; do
  line=$((price * quantity))
  total=$((total + line + line * rate / 10000))
done
echo "$total"
