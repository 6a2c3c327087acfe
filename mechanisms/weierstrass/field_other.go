//go:build !amd64 || purego

package weierstrass

func (f *field[E]) add(z, x, y *E) { f.addPortably(z, x, y) }
func (f *field[E]) sub(z, x, y *E) { f.subPortably(z, x, y) }
func (f *field[E]) mul(z, x, y *E) { f.mulPortably(z, x, y) }
