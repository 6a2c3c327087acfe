// Package catalog lists the algorithms that the token has.
package catalog

import (
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/aes"
	"github.com/warphsm/warphsm/mechanisms/chacha"
	"github.com/warphsm/warphsm/mechanisms/ecdsa"
	"github.com/warphsm/warphsm/mechanisms/eddsa"
	"github.com/warphsm/warphsm/mechanisms/eta"
	"github.com/warphsm/warphsm/mechanisms/hmac"
	"github.com/warphsm/warphsm/mechanisms/mldsa"
	"github.com/warphsm/warphsm/mechanisms/mlkem"
	"github.com/warphsm/warphsm/mechanisms/rsa"
	"github.com/warphsm/warphsm/mechanisms/sha"
	"github.com/warphsm/warphsm/mechanisms/sm2"
	"github.com/warphsm/warphsm/mechanisms/sm3"
	"github.com/warphsm/warphsm/mechanisms/sm4"
	"github.com/warphsm/warphsm/mechanisms/sm9"
	"github.com/warphsm/warphsm/mechanisms/zuc"
)

// All has every key type, mechanism and batch operation.
var All = mechanisms.NewCatalog(
	sm2.Algorithm(), sm3.Algorithm(), sm4.Algorithm(), sm9.Algorithm(),
	aes.Algorithm(), ecdsa.Algorithm(), eddsa.Algorithm(), hmac.Algorithm(), rsa.Algorithm(), sha.Algorithm(),
	mldsa.Algorithm(), mlkem.Algorithm(),
	chacha.Algorithm(), zuc.Algorithm(), eta.Algorithm(),
)
