//go:build !amd64

package inside

// modernCall has nothing to map: arm64 never had the old calls.
func modernCall(number uint64) uint64 { return number }
