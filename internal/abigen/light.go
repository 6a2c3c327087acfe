package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// firstVendorNumber leaves room for the standard's list to grow.
const firstVendorNumber = 1024

// Number returns what the light client calls a function. Lists grow only at their ends, so an older
// client goes on working with a newer server.
func (all functions) Number(f function) int {
	same := func(g function) bool { return g.Name == f.Name }
	if i := slices.IndexFunc(all.In("WarpHSM"), same); i >= 0 {
		return firstVendorNumber + i
	}
	return slices.IndexFunc(all, same)
}

// Forwarded reports whether the server runs a function. Alloc and Free deal in the client's addresses.
func (f function) Forwarded() bool { return f.Handler != "C" && f.Name != "Alloc" && f.Name != "Free" }

// Continues reports whether a function goes on with what an earlier call has begun.
func (f function) Continues() bool {
	part := f.Operations != nil || strings.HasPrefix(f.Name, "C_FindObjects") || f.Name == "C_DigestKey" || f.Name == "Wait"
	return part && !strings.HasSuffix(f.Name, "Init")
}

// Shapes describes the memory that a function's arguments lead to, as light/client/client.h has it.
func (f function) Shapes() (shapes []string, err error) {
	for _, p := range f.Params {
		if p.Form == "" || p.Form == "bool" || !f.Forwarded() {
			continue
		}
		kind, flags := f.shapeOf(p)
		if kind == "" {
			return nil, fmt.Errorf("the light client cannot carry %s %s%s of %s", p.Name, p.Form, p.Type, f.Name)
		}
		shapes = append(shapes, fmt.Sprintf("{%s, %d, sizeof *%s, %s}", kind, p.Word, p.Name, flags))
	}
	return shapes, nil
}

// plain lists the types that hold no pointer.
var plain = regexp.MustCompile(`^(byte|CK_ULONG|CK_\w*INFO|WARPHSM_OPERATION|WARPHSM_COUNTER)$`)

func (f function) shapeOf(p param) (kind, flags string) {
	const in, out, both = "INPUT", "OUTPUT", "INPUT | OUTPUT"
	one, array := p.Form == "*" || p.Form == "?", p.Form == "[]"
	switch {
	case one && p.Type == "text":
		return "TEXT", in
	case one && p.Type == "CK_MECHANISM":
		return "MECHANISM", in
	case one && p.Type == "CK_C_INITIALIZE_ARGS":
		return "ONE", in
	case one && p.Type == "WARPHSM_BATCH" && f.Subject == "module":
		return "BATCH_NAME", in
	case one && p.Type == "WARPHSM_BATCH":
		return "BATCH", in
	case array && p.Type == "CK_ATTRIBUTE" && f.Name == "C_GetAttributeValue":
		return "TEMPLATE", both
	case array && p.Type == "CK_ATTRIBUTE":
		return "TEMPLATE", in
	case !plain.MatchString(p.Type) || one && p.Type == "byte":
		return "", ""
	case one:
		return "ONE", both
	case !array:
		return "COUNTED", out
	case p.Name == "out":
		return "ARRAY", out
	case p.Name == "objects":
		return "ARRAY", both
	case p.Name == "param":
		return "ARRAY", in + " | PARAMETER"
	}
	return "ARRAY", in
}

// Templates returns the attributes whose values are templates.
func (all constants) Templates() constants {
	return filter(all.Of("Attribute"), func(c constant) bool { return strings.HasSuffix(c.CName, "_TEMPLATE") })
}

// A pointer is a field of a mechanism's parameter. What it leads to has Length/Unit bytes, or else Fixed.
type pointer struct {
	Structure, Name, Length, Fixed, Flags string
	Unit                                  int
}

var (
	structure    = regexp.MustCompile(`(?s)typedef struct \{(.*?)\} (\w+);`)
	pointerField = regexp.MustCompile(`^uintptr_t (\w+);(?: // (?:(\w+) (bytes|bits)|(CK_\w+))(, written)?)?$`)
	// notParameters have pointers that the client knows by itself, or that nothing follows.
	notParameters = []string{"CK_INTERFACE", "CK_C_INITIALIZE_ARGS", "CK_ATTRIBUTE", "CK_MECHANISM"}
)

func readPointers(path string) (all []pointer, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if all, err = parsePointers(string(text)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}

// parsePointers takes the length of pX from ulXLen, unless the field's comment names another field,
// a number or a structure.
func parsePointers(header string) (all []pointer, err error) {
	for _, s := range structure.FindAllStringSubmatch(header, -1) {
		for line := range strings.Lines(s[1]) {
			declaration, _, _ := strings.Cut(line, "//")
			if slices.Contains(notParameters, s[2]) || !strings.Contains(declaration, "uintptr_t") && !strings.Contains(declaration, "*") {
				continue
			}
			p, ok := parsePointer(s[2], strings.TrimSpace(line))
			if !ok || p.Length != "" && !regexp.MustCompile(`CK_ULONG [\w, ]*\b`+p.Length+`\b`).MatchString(s[1]) {
				return nil, fmt.Errorf("the light client cannot tell how much %q of %s points to", strings.TrimSpace(line), s[2])
			}
			all = append(all, p)
		}
	}
	return all, nil
}

func parsePointer(structure, line string) (pointer, bool) {
	m := pointerField.FindStringSubmatch(line)
	if m == nil {
		return pointer{}, false
	}
	p := pointer{Structure: structure, Name: m[1], Fixed: "0", Flags: "INPUT"}
	switch amount, unit, inner := m[2], m[3], m[4]; {
	case inner != "":
		p.Fixed, p.Flags = "sizeof("+inner+")", "INPUT | PARAMETER"
	case amount == "":
		p.Length, p.Unit = "ul"+strings.TrimPrefix(p.Name, "p")+"Len", 1
	case unit == "bits":
		p.Length, p.Unit = amount, 8
	case amount[0] <= '9':
		p.Fixed = amount
	default:
		p.Length, p.Unit = amount, 1
	}
	if m[5] != "" {
		p.Flags += " | OUTPUT"
	}
	return p, true
}
