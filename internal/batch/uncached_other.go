//go:build !amd64

package batch

// CopyPastCache is the built-in copy.
func CopyPastCache(dst, src []byte) { copy(dst, src) }
