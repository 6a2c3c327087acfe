package ecbatch

import (
	"crypto/sha256"
	"crypto/sha512"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/curve"
	"github.com/warphsm/warphsm/mechanisms/ec"
	"github.com/warphsm/warphsm/mechanisms/sm3"
)

// The curves. Their messages are hashed with SM3, SHA-256 or SHA-384, whichever has their size.
var (
	SM2 = newCurve(ec.SM2, "sm2", sm3.SumPairs, 20, example{ // GB/T 32918.5, appendix A
		"3945208f7b2144b13f36e38ac6d39f95889393692860b51a42fb81ef4df7c5b8",
		"b2e14c5c79c6df5b85f4fe7ed8db7a262b9da7e07ccb0ea9f4747b8ccda8a4f3", "message digest",
		"f5a03b0648d2c4630eeac513e1bb81a15944da3827d5b74143ac7eaceee720b3b1b6aa29df212fd8763182bc0d421ca1bb9038fd1f7f42d4840b69c485bbc1aa",
	})
	P256 = newCurve(ec.P256, "p256", sumSHA256, 20, example{ // RFC 6979, A.2.5
		"c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721", "", "sample",
		"efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8",
	})
	P384 = newCurve(ec.NewECDSA("P-384", curve.P384), "p384", sumSHA384, 16, example{ // RFC 6979, A.2.6
		"6b9d3dad2e1b8c1c05b19875b6659f4de23c3b667bf297ba9aa47740787137d896d5724e4c70a825f872c9ea60d2edf5", "", "sample",
		"94edbb92a5ecb8aad4736e56c691916b3f88140666ce9fa73d64c4ea95ad133c81a648152e44acf96e36dd1e80fabe46" +
			"99ef4aeb15f178cea1fe40db2603138f130e740a19624526203b6351d0a3a94fa329c145786e679e7b82c71a38628ac8",
	})
	Secp256k1 = newCurve(ec.Secp256k1, "secp256k1", sumSHA256, 20, example{ // signed by OpenSSL 3.0
		"f7f23c5f191ae379c1efa68f86332454a42c5d343db36a6b37164c1b047c4fcd", "", "sample",
		"ec2dc051643a055770fd37edbfd24c2f1a61eadec4e02ee9ad8d1252d8d9f14dcb0cbd42a4879dff00ae8d0630985ac37e7e6f4cc5c51c6a481ff990d79e5e0f",
	})

	curves = []*Curve{SM2, P256, P384, Secp256k1}
)

func sumSHA256(digests, _, messages batch.Column, from, to int) {
	for i := from; i < to; i++ {
		*(*[sha256.Size]byte)(digests.At(i)) = sha256.Sum256(messages.At(i))
	}
}

func sumSHA384(digests, _, messages batch.Column, from, to int) {
	for i := from; i < to; i++ {
		*(*[sha512.Size384]byte)(digests.At(i)) = sha512.Sum384(messages.At(i))
	}
}
