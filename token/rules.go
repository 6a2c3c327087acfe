package token

import (
	"slices"
	"sync"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/mechanisms/catalog"
)

// A rule says what an attribute holds, and who may set it when (PKCS#11 3.0, section 4).
type rule struct {
	attribute ck.Attribute
	shape     shape
	traits    traits
}

type shape uint8

const (
	octets shape = iota // empty unless given
	boolean
	number // zero unless given
	date
	nested
	mechanismList
)

type traits uint16

const (
	defaultTrue traits = 1 << iota
	required
	// computed attributes are the token's to set.
	computed
	// material attributes are the key type's to fill in and check.
	material
	// editable attributes may change in C_SetAttributeValue and C_CopyObject; onCopy, in the latter only.
	editable
	onCopy
	editableByOfficer
	onlyToTrue
	onlyToFalse
	// byOfficer attributes need the SO's login to become true.
	byOfficer
	// dataUse marks a use other than wrapping, which a key kept for wrapping never has.
	dataUse
	// implied attributes are stored only if they are given. See allows.
	implied

	usual = defaultTrue | editable | dataUse
)

var storageRules = []rule{
	{ck.ClassAttr, number, required},
	{ck.Token, boolean, onCopy},
	{ck.Private, boolean, onCopy | onlyToTrue},
	{ck.Modifiable, boolean, defaultTrue | onCopy | onlyToFalse},
	{ck.Copyable, boolean, defaultTrue | editable | onCopy | onlyToFalse},
	{ck.Destroyable, boolean, defaultTrue | editable | onCopy | onlyToFalse},
	{ck.Label, octets, editable},
	{ck.UniqueID, octets, computed},
}

var dataRules = []rule{
	{ck.Application, octets, editable},
	{ck.ObjectID, octets, editable},
	{ck.Value, octets, editable},
}

var certificateRules = []rule{
	{ck.CertificateTypeAttr, number, required},
	{ck.Trusted, boolean, editable | byOfficer},
	{ck.CertificateCategory, number, 0},
	{ck.CheckValue, octets, 0},
	{ck.StartDate, date, 0},
	{ck.EndDate, date, 0},
	{ck.PublicKeyInfo, octets, 0},
	{ck.SerialNumber, octets, editable},
	{ck.Value, octets, required},
}

var certificateTypeRules = map[uint64][]rule{
	ck.CertificateX509: {
		{ck.Subject, octets, required},
		{ck.ID, octets, editable},
		{ck.Issuer, octets, editable},
		{ck.URL, octets, 0},
		{ck.HashOfSubjectPublicKey, octets, 0},
		{ck.HashOfIssuerPublicKey, octets, 0},
		{ck.JavaMIDPSecurityDomain, number, 0},
		{ck.NameHashAlgorithm, number, 0},
	},
	ck.CertificateX509AttrCert: {
		{ck.Owner, octets, required},
		{ck.ACIssuer, octets, editable},
		{ck.AttrTypes, octets, editable},
	},
}

var keyRules = []rule{
	{ck.KeyTypeAttr, number, required},
	{ck.ID, octets, editable},
	{ck.StartDate, date, editable},
	{ck.EndDate, date, editable},
	{ck.Derive, boolean, editable | dataUse},
	{ck.Local, boolean, computed},
	{ck.KeyGenMechanism, number, computed},
	{ck.AllowedMechanisms, mechanismList, editableByOfficer},
	{ck.DeriveTemplate, nested, 0},
}

// pairRules hold for both halves of a pair.
var pairRules = []rule{
	{ck.Subject, octets, editable},
	{ck.PublicKeyInfo, octets, 0},
}

// outwardRules hold for public and secret keys.
var outwardRules = []rule{
	{ck.Encrypt, boolean, usual},
	{ck.Verify, boolean, usual},
	{ck.Wrap, boolean, editable},
	{ck.Trusted, boolean, editable | byOfficer},
	{ck.WrapTemplate, nested, 0},
}

// guardedRules hold for private and secret keys.
var guardedRules = []rule{
	{ck.Decrypt, boolean, usual},
	{ck.Sign, boolean, usual},
	{ck.Unwrap, boolean, editable},
	{ck.Sensitive, boolean, defaultTrue | editable | onlyToTrue},
	{ck.Extractable, boolean, editable | onlyToFalse},
	{ck.AlwaysSensitive, boolean, computed},
	{ck.NeverExtractable, boolean, computed},
	{ck.WrapWithTrusted, boolean, editable | onlyToTrue},
	{ck.UnwrapTemplate, nested, 0},
}

var classRules = map[ck.Class][]rule{
	ck.ClassData:        slices.Concat(storageRules, dataRules),
	ck.ClassCertificate: slices.Concat(storageRules, certificateRules),
	ck.ClassPublicKey: slices.Concat(storageRules, keyRules, pairRules, outwardRules, []rule{
		{ck.VerifyRecover, boolean, usual},
		{ck.Encapsulate, boolean, editable | dataUse | implied},
		{ck.EncapsulateTemplate, nested, implied},
	}),
	ck.ClassPrivateKey: slices.Concat(storageRules, keyRules, pairRules, guardedRules, []rule{
		{ck.SignRecover, boolean, usual},
		{ck.Decapsulate, boolean, editable | dataUse | implied},
		{ck.DecapsulateTemplate, nested, implied},
		{ck.AlwaysAuthenticate, boolean, editable | onlyToTrue},
	}),
	ck.ClassSecretKey: slices.Concat(storageRules, keyRules, outwardRules, guardedRules, []rule{
		{ck.CheckValue, octets, 0},
	}),
}

type ruleSet []rule

// rulesFor returns the rules of the object that a template describes.
func rulesFor(attrs ck.Template) (ruleSet, error) {
	class, err := numberIn(attrs, ck.ClassAttr)
	if err != nil {
		return nil, err
	}
	rules := slices.Clip(classRules[ck.Class(class)])
	switch {
	case rules == nil:
		return nil, ck.AttributeValueInvalid.Errorf("the token holds no objects of class %v", ck.Class(class))
	case ck.Class(class) == ck.ClassCertificate:
		kind, err := numberIn(attrs, ck.CertificateTypeAttr)
		if err == nil && certificateTypeRules[kind] == nil {
			err = ck.AttributeValueInvalid.Errorf("there is no certificate type %#x", kind)
		}
		return append(rules, certificateTypeRules[kind]...), err
	case isKey(ck.Class(class)):
		keyType, err := numberIn(attrs, ck.KeyTypeAttr)
		if err != nil {
			return nil, err
		}
		return rulesOfKey(keyKind{ck.Class(class), ck.KeyType(keyType)})
	}
	return rules, nil
}

type keyKind struct {
	class   ck.Class
	keyType ck.KeyType
}

// rulesByKind keeps the ruleSet of each keyKind that exists and has been asked for.
var rulesByKind sync.Map

func rulesOfKey(kind keyKind) (ruleSet, error) {
	if known, ok := rulesByKind.Load(kind); ok {
		return known.(ruleSet), nil
	}
	own, err := catalog.All.KeyAttributes(kind.class, kind.keyType)
	rules := ruleSet(slices.Clip(classRules[kind.class]))
	for _, attribute := range own {
		rules = append(rules, rule{attribute, octets, material})
	}
	if err == nil {
		rulesByKind.Store(kind, rules)
	}
	return rules, err
}

func numberIn(attrs ck.Template, attribute ck.Attribute) (uint64, error) {
	if _, given := attrs.Get(attribute); !given {
		return 0, ck.TemplateIncomplete.Errorf("the template lacks %v", attribute)
	}
	value, ok := attrs.Ulong(attribute)
	if !ok {
		return 0, ck.AttributeValueInvalid.Errorf("%v is not a CK_ULONG", attribute)
	}
	return value, nil
}

func (rules ruleSet) find(attribute ck.Attribute) (rule, bool) {
	for _, r := range rules {
		if r.attribute == attribute {
			return r, true
		}
	}
	return rule{}, false
}

// value returns an attribute of a stored object, which leaves out those that are empty.
func (rules ruleSet) value(attrs ck.Template, attribute ck.Attribute) (value []byte, ok bool) {
	r, ok := rules.find(attribute)
	if !ok {
		return nil, false
	}
	if value, given := attrs.Get(attribute); given || r.has(material) {
		return value, given
	}
	if r.has(implied) && r.shape == boolean {
		return attribute.Bool(allows(attrs, attribute)).Value, true
	}
	return []byte{}, true
}

func (r rule) has(t traits) bool { return r.traits&t != 0 }
