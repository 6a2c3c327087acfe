package keyfile

import (
	"errors"

	"github.com/emmansun/gmsm/cfca"
	"github.com/emmansun/gmsm/sm4"
)

// readCFCA opens the .sm2 file in which CFCA delivers a key and its certificate. gmsm's reader of
// the whole file would refuse a certificate that crypto/x509 does.
func (r *reader) readCFCA(file *node) error {
	sealed := file.children[1].children[2].octets()
	if len(sealed)%sm4.BlockSize != 0 {
		return errors.New("the CFCA file is damaged")
	}
	if err := r.readCertificate(file.children[2].children[1].octets()); err != nil {
		return err
	}
	certified, err := r.Certificates[len(r.Certificates)-1].Key()
	if err != nil {
		return err
	}
	password, err := r.password()
	if err != nil {
		return err
	}
	scalar, err := cfca.DecryptBySM4CBC(sealed, password)
	if err != nil {
		return ErrPassword
	}
	defer clear(scalar)
	key, err := SM2.fromScalar(scalar)
	if err != nil || !key.hasPoint(Point(certified.Public)) {
		return ErrPassword
	}
	return r.add(key, nil)
}
