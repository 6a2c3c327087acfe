// Cshim is the C interface of libwarphsm.so. A call passes through front.c and exports_gen.go, and
// reaches the handler in package calls that functions.txt names.
package main

// #cgo CFLAGS: -D_GNU_SOURCE -Wall -Werror -I${SRCDIR}/../include -I${SRCDIR}/calls
// #cgo LDFLAGS: -ldl -lpthread -Wl,--no-undefined
import "C"

import "github.com/warphsm/warphsm/internal/erase/require"

// main never runs in a library, but it is linked.
func main() { require.Erasing() }
