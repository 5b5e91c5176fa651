//go:build !linux

package main

// The compiler quotes this text, which is how a build for another system learns why it stopped.
const _ int = "proofcage needs Linux: use WSL 2 or a Linux VM, or set GOOS=linux"
