package token

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
)

// protects reports whether a CKA_DERIVE_TEMPLATE keeps the values of derived keys from the user.
func protects(demands ck.Template) bool {
	return demands.Bool(ck.Sensitive) || forbids(demands, ck.Extractable)
}

func isBlockCipher(keyType ck.KeyType) bool { return keyType == ck.KeyAES || keyType == ck.KeySM4 }

// guardsBlocks is true of a block cipher's key that protects what it derives. That is an encrypted block,
// which nearly any mode or MAC would give out too.
func guardsBlocks(attrs ck.Template) bool {
	_, keyType := attrs.Kind()
	return isBlockCipher(keyType) && protects(nestedIn(attrs, ck.DeriveTemplate))
}

// derivesOnlyAttribute marks such a key when it is made. One that release 0.1.0 stored has no mark: it
// keeps its other uses, and cannot derive by encryption. No rule names it, so no client can see or set it.
const derivesOnlyAttribute ck.Attribute = 0xFFFFFFFF_00000003

func (d *draft) markIfDerivesOnly() {
	if guardsBlocks(d.Template) {
		d.Set(derivesOnlyAttribute.Bool(true))
	}
}

// checkDerivedUse judges a batch that derives keys and uses them as the single calls that would.
func (l *PinnedBatch) checkDerivedUse() error {
	then := l.Operation.Then
	if then.Mechanism == 0 {
		return nil
	}
	for _, base := range l.keys {
		attrs := base.attributes()
		d := &draft{Template: ck.Template{
			ck.Ulong(ck.ClassAttr, base.class), ck.Ulong(ck.KeyTypeAttr, base.keyType),
			ck.ValueLen.Bytes(attrs.Bytes(ck.ValueLen)), then.Use.Permit().Bool(true),
		}}
		if err := d.insist(demandsOnDerived(attrs)...); err != nil {
			return err
		}
		d.markIfDerivesOnly()
		derived, err := newObject(base.number, &keystore.Record{Attributes: d.Flatten()})
		if err != nil {
			return err
		}
		if err := derived.permit(then.Use, then.Mechanism); err != nil {
			return ck.Code(err).Errorf("by its %v: %s", ck.DeriveTemplate, ck.Cause(err))
		}
	}
	return nil
}
