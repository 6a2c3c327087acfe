package conformance

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

// NSS's header needs NSPR's, and its own macro to take the standard's CK_GCM_PARAMS.
var nssFlags = []string{"-I/usr/include/nss", "-I/usr/include/nspr", "-DNSS_PKCS11_3_0_STRICT"}

// goList runs go list in the repository.
func goList(t *testing.T, arguments ...string) string {
	t.Helper()
	return (&harness.Home{T: t, Work: harness.Repository("")}).Printed("go", append([]string{"list"}, arguments...)...)
}

// oasisHeader returns the path of the standard's own header for 2.40, which miekg/pkcs11 ships.
func oasisHeader(t *testing.T) string {
	t.Helper()
	return filepath.Join(goList(t, "-f", "{{.Dir}}", "github.com/miekg/pkcs11"), "pkcs11go.h")
}

func TestStructuresMatchOutsideHeaders(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	layout := func(header string, flags ...string) string {
		return h.Run(h.Compile("conformance/testdata/layout.c", append(flags, `-DHEADER="`+header+`"`)...))
	}
	ours := harness.Repository("cshim/calls/cryptoki.h")
	if got, want := layout(ours), layout(oasisHeader(t)); got != want {
		t.Errorf("ours:\n%s\nPKCS#11 2.40:\n%s", got, want)
	}
	// NSS adds a field of its own to CK_C_INITIALIZE_ARGS.
	extended := regexp.MustCompile(`CK_C_INITIALIZE_ARGS.*| pReserved.*`)
	got, want := layout(ours, "-DVERSION_3"), layout("nss/pkcs11.h", append(nssFlags, "-DVERSION_3")...)
	if extended.ReplaceAllString(got, "") != extended.ReplaceAllString(want, "") {
		t.Errorf("ours:\n%s\nPKCS#11 3.0:\n%s", got, want)
	}
}

func TestFunctionListsMatchAnOutsideHeader(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	h.Run(h.Compile("conformance/testdata/lists.c", append(nssFlags, "-Wno-int-conversion")...), h.Library)
}

const numbersOf32 = 39

func TestNumbersMatchOutsideHeaders(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	var assertions strings.Builder
	for _, source := range harness.Must(filepath.Glob(harness.Repository("ck/*.go"))) {
		for _, m := range regexp.MustCompile(`= (\w+) +// (CK\w+)`).FindAllStringSubmatch(string(h.Read(source)), -1) {
			if strings.HasPrefix(m[2], "CKK_SHA3_") { // miekg/pkcs11 has these from a draft, and the standard changed them
				continue
			}
			fmt.Fprintf(&assertions, "#ifdef %[2]s\nint found_%[2]s[%[2]s == %[1]s ? 1 : -1];\n#endif\n", m[1], m[2])
		}
	}
	file, found := h.Write("numbers.c", []byte(assertions.String())), map[string]bool{}
	for _, header := range []string{"nss/pkcs11.h", oasisHeader(t), harness.Repository("include/warphsm.h")} {
		compiled := h.Run("cc", append(nssFlags, "-include", header, "-S", "-o-", file)...)
		for _, name := range regexp.MustCompile(`found_\w+`).FindAllString(compiled, -1) {
			found[name] = true
		}
	}
	// The numbers of PKCS#11 3.2, and a few of 3.0, are in neither header.
	if all := strings.Count(assertions.String(), "#ifdef"); len(found) < all-10-numbersOf32 || all < 300 {
		t.Errorf("the headers have only %d of our %d numbers", len(found), all)
	}
}

// exports returns the sorted names that a built library defines.
func exports(h *harness.Home, library string) []string {
	return strings.Fields(h.Run("nm", "--dynamic", "--defined-only", "--just-symbols", harness.Built(h.T, library)))
}

func TestOnlyPKCS11FunctionsAreExported(t *testing.T) {
	t.Parallel()
	names := exports(harness.Empty(t), "libwarphsm.so")
	if len(names) != 104 || slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "C_") }) {
		t.Errorf("PKCS#11 3.2 has 104 functions, and the library exports these %d: %s", len(names), names)
	}
}
