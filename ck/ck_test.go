package ck

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestAnErrorCarriesItsCodeAndCause(t *testing.T) {
	inner := DataInvalid.Errorf("reading: %w", io.EOF)
	outer := DeviceError.Errorf("disk: %w", inner)
	for err, want := range map[error]Error{
		nil: 0, io.EOF: GeneralError, PINLocked: PINLocked, outer: DeviceError, fmt.Errorf("call: %w", inner): DataInvalid,
	} {
		if got := Code(err); got != want {
			t.Errorf("Code(%v) = %v, want %v", err, got, want)
		}
	}
	if !errors.Is(outer, io.EOF) || Cause(inner) != "reading: EOF" || inner.Error() != "reading: EOF (CKR_DATA_INVALID)" {
		t.Errorf("got %q", inner)
	}
}

func TestNames(t *testing.T) {
	got := fmt.Sprint(SM2.Twin(), ECDSA.Twin(), Mechanism(0x99999), Label, KeySM4, ClassData)
	if want := "CKM_SM2_BATCH CKM_ECDSA_BATCH CKM_0x99999 CKA_LABEL CKK_SM4 CKO_DATA"; got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzFlatForms(f *testing.F) {
	f.Add(Flatten(&GCMParams{IV: []byte("twelve bytes"), TagBits: 128}))
	f.Add(Template{Label.Text("key"), Sign.Bool(true)}.Flatten())
	f.Add(bytes.Repeat([]byte{0xff}, 24))
	f.Fuzz(func(t *testing.T, flat []byte) {
		for _, p := range []Params{&GCMParams{}, &CTRParams{}, &OAEPParams{}, &PSSParams{}, &ECDHParams{}} {
			if Parse(flat, p) == nil && !bytes.Equal(Flatten(p), flat) {
				t.Errorf("%x changed on its way through %T", flat, p)
			}
		}
		if template, err := ParseTemplate(flat); err == nil && !bytes.Equal(template.Flatten(), flat) {
			t.Errorf("%x changed on its way through a template", flat)
		}
	})
}
