//go:build !amd64 || purego

package zuc

import "crypto/cipher"

func newVectorStream(_, _ []byte) cipher.Stream { return nil }

func newVectorMAC(_, _ []byte) mac { return nil }
