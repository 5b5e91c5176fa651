// Command wasiguest is the module that the WASI tier's tests run. Its arguments
// are pairs of an action and what to do it to, and it prints a line for each.
package main

import (
	"io"
	"os"
	"strconv"
)

var kept [][]byte

func main() {
	for i := 1; i+1 < len(os.Args); i += 2 {
		text, err := do(os.Args[i], os.Args[i+1])
		if err != nil {
			text = "refused"
		}
		os.Stdout.WriteString(text + "\n")
	}
}

func do(action, argument string) (string, error) {
	number, _ := strconv.Atoi(argument)
	switch action {
	case "read":
		data, err := os.ReadFile(argument)
		return string(data), err
	case "write":
		return "written", os.WriteFile(argument, []byte("from the module"), 0o644)
	case "list":
		entries, err := os.ReadDir(argument)
		return strconv.Itoa(len(entries)), err
	case "input":
		data, err := io.ReadAll(os.Stdin)
		return string(data), err
	case "getenv":
		return os.Getenv(argument), nil
	case "complain":
		os.Stderr.WriteString(argument)
	case "exit":
		os.Exit(number)
	case "allocate":
		for range number {
			kept = append(kept, make([]byte, 1<<20))
		}
	case "spin":
		for {
		}
	}
	return "done", nil
}
