package conformance

import (
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/conformance/harness"
)

// A signature is a function's name, and its parameters as cshim/functions.txt has them.
type signature struct {
	name       string
	parameters []string
}

// signatures returns the exports that need C_Initialize.
func signatures(h *harness.Home) (all []signature) {
	list := h.Read(harness.Repository("cshim/functions.txt"))
	for _, m := range regexp.MustCompile(`(?m)^(C_\w+)\((.*?)\) (\S+)`).FindAllStringSubmatch(string(list), -1) {
		if m[3] != "C" && m[1] != "C_Initialize" {
			all = append(all, signature{m[1], strings.Split(m[2], ", ")})
		}
	}
	if len(all) != 100 {
		h.T.Fatalf("found %d functions", len(all))
	}
	return all
}

func TestEveryFunctionNeedsInitialisation(t *testing.T) {
	h := harness.Empty(t)
	library := h.Load()
	for _, f := range signatures(h) {
		expectCode(t, f.name, library.Call(f.name), ck.CryptokiNotInitialized)
	}
}

func TestEveryFunctionChecksItsHandleAndPointers(t *testing.T) {
	c := newCaller(t)
	needed := regexp.MustCompile(`\*|\[\]`)
	for _, f := range signatures(c.Home) {
		subject, invalid := c.Handle, ck.SessionHandleInvalid
		switch {
		case f.parameters[0] == "slot":
			subject, invalid = c.Slot, ck.SlotIDInvalid
		case f.parameters[0] != "session":
			continue
		}
		c.expectOf(invalid, f.name, subject+1<<32)
		for i, parameter := range f.parameters {
			if needed.MatchString(parameter) {
				c.expectOf(ck.ArgumentsBad, f.name, withNULL(subject, f.parameters, i)...)
			}
		}
	}
}

// withNULL returns arguments that point to zeros, but for one pointer that is NULL.
func withNULL(subject uint64, parameters []string, missing int) []any {
	arguments := []any{subject}
	for i := 1; i < len(parameters); i++ {
		var pointer any = new([1024]byte)
		if i == missing {
			pointer = nil
		}
		switch p := parameters[i]; {
		case strings.Contains(p, "[*]") || strings.Contains(p, "[?]"):
			arguments = append(arguments, new([1024]byte), pointer)
		case strings.Contains(p, "[]"):
			arguments = append(arguments, pointer, 1)
		default:
			arguments = append(arguments, pointer)
		}
	}
	return arguments
}

// halfMapped returns memory whose second half faults.
func (c *caller) halfMapped(half int) []byte {
	memory := c.got(syscall.Mmap(-1, 0, 2*half, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE))
	c.T.Cleanup(func() { c.Check(syscall.Munmap(memory)) })
	c.Check(syscall.Mprotect(memory[half:], syscall.PROT_NONE))
	return memory
}

func TestABatchPastTheCallersMemoryIsAnError(t *testing.T) {
	c := newCaller(t)
	digests := c.halfMapped(256 << 10)
	b := &client.Batch{Operation: "sm2-sign", Items: len(digests) / 32, Keys: []ck.Handle{c.private}, In: []client.Column{client.Fixed(digests, 32)}}
	pending, err := c.Submit(b)
	c.Check(err)
	submitted := pending.Wait()
	_, twin := c.Sign(ck.Call{Mechanism: ck.SM2.Twin()}, c.private, nil, digests)
	for _, err := range []error{submitted, twin, c.Session.Run(b)} {
		c.refused(ck.ArgumentsBad, err)
	}
}

func TestALengthPastTheCallersMemoryIsAnError(t *testing.T) {
	c := newCaller(t)
	page := os.Getpagesize()
	memory := c.halfMapped(page)
	c.expect(ck.ArgumentsBad, "C_GenerateRandom", memory)
	c.expect(ck.ArgumentsBad, "C_CreateObject", ck.Template{ck.Ulong(ck.ClassAttr, ck.ClassData), ck.Value.Bytes(memory)}, new(uint64))
	c.expect(0, "C_DigestInit", hashSHA256)
	c.expect(ck.ArgumentsBad, "C_DigestUpdate", memory)
	c.expect(0, "C_SignInit", signDigest, c.private)
	c.expect(ck.ArgumentsBad, "C_Sign", aDigest, &memory[page-32], new(64))
	c.got(c.Sign(signDigest, c.private, nil, aDigest))
}

// A monkey fills any function's parameters with values that are each plausible.
type monkey struct {
	*caller
	*rand.Rand
	offered []ck.Mechanism
}

func pick[T any](m *monkey, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m *monkey) bytes() []byte {
	return pick(m, nil, []byte{}, []byte{1}, make([]byte, 8), aDigest[:16], aDigest[:24], aDigest, make([]byte, 64), make([]byte, 97))
}

func (m *monkey) template() (t ck.Template) {
	for range m.IntN(5) {
		t = append(t, pick(m,
			ck.Ulong(ck.ClassAttr, m.IntN(5)), ck.Ulong(ck.ValueLen, 16), ck.Value.Bytes(slices.Clone(m.bytes())),
			ck.Ulong(ck.KeyTypeAttr, pick(m, ck.KeySM2, ck.KeySM4, ck.KeyAES, ck.KeyGenericSecret, ck.KeySM9Sign)),
			pick(m, ck.Wrap, ck.Unwrap, ck.Derive, ck.Extractable, ck.Sensitive).Bool(m.IntN(4) > 0),
			pick(m, ck.ECPoint, ck.ECParams, ck.Label, ck.ClassAttr, ck.AllowedMechanisms).Bytes(slices.Clone(m.bytes()))))
	}
	return t
}

func (m *monkey) arguments(parameter string) []any {
	switch _, kind, _ := strings.Cut(parameter, " "); {
	case parameter == "session":
		return []any{m.Handle}
	case strings.HasSuffix(kind, "CK_MECHANISM"):
		fitting := pick(m, ck.SM2SM3, ck.SM4ECB, ck.SM4GCM, ck.SM4KeyGen, ck.SM2KeyPairGen)
		return []any{ck.Call{Mechanism: pick(m, fitting, pick(m, m.offered...)), Param: pick(m, nil, nil, m.bytes())}}
	case kind == "[]CK_ATTRIBUTE":
		return []any{m.template()}
	case kind == "[]byte":
		return []any{slices.Clone(m.bytes())}
	case kind == "[]CK_ULONG":
		return []any{make([]uint64, m.IntN(3))}
	case kind == "[*]byte" || kind == "[?]byte":
		return []any{pick(m, nil, new([256]byte)), new(pick(m, 0, 31, 256, 256))}
	case kind != "":
		return []any{new([256]byte)}
	}
	return []any{pick(m, m.public, m.private, m.secret, m.secret+ck.Handle(m.IntN(20)), 0)}
}

func TestRandomCallsNeverMeetAnInternalError(t *testing.T) {
	m := &monkey{caller: newCaller(t), Rand: rand.New(rand.NewPCG(1, 2))}
	m.offered = slices.DeleteFunc(m.mechanisms(), func(id ck.Mechanism) bool { return id == ck.RSAPKCSKeyPairGen })
	// The calls left out would end the login or remove the keys, and so leave little to reach.
	spoilers := regexp.MustCompile(`Log|PIN|Destroy|Seed|SetAttribute`)
	functions := slices.DeleteFunc(signatures(m.Home), func(f signature) bool {
		return f.parameters[0] != "session" || spoilers.MatchString(f.name)
	})
	succeeded := map[string]bool{}
	for range 60_000 {
		f := pick(m, functions...)
		var arguments []any
		for _, parameter := range f.parameters {
			arguments = append(arguments, m.arguments(parameter)...)
		}
		switch err := m.Session.Library.Call(f.name, arguments...); ck.Code(err) {
		case 0:
			succeeded[f.name] = true
		case ck.GeneralError:
			t.Fatalf("%v with %v", err, arguments)
		}
	}
	if len(succeeded) < len(functions)/2 {
		t.Errorf("only these ever succeeded: %v", succeeded)
	}
}
