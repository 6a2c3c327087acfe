package mechanisms

import "github.com/warphsm/warphsm/ck"

// RestoreKey completes a template, which gives a class and a type, from the plain form in which such
// a key is wrapped. For a private key that is PKCS#8.
func (c *Catalog) RestoreKey(plain []byte, key *ck.Template) error {
	class, kind, err := c.keyTypeIn(*key)
	if err != nil {
		return err
	}
	return kind.Restore(class, plain, key)
}
