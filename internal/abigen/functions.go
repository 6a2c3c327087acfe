package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A function is one line of cshim/functions.txt, whose head describes the form.
type function struct {
	List, Name, Handler, Comment string
	Operations                   []string
	// Subject is what the handler acts on: "module", "slot" or "session".
	Subject string
	// CParams and CArgs declare and pass on the C parameters. GoParams receives them, Checks are
	// what must hold of them, and GoArgs are the handler's arguments.
	CParams, CArgs, GoParams, Checks, GoArgs []string
	// Words names each C argument in Go.
	Words  []string
	Params []param
}

// A param is a parameter as the list has it. Word is its place among the C arguments.
type param struct {
	Name, Form, Type string
	Word             int
}

type functions []function

// In returns the functions that a list adds.
func (all functions) In(list string) functions {
	return filter(all, func(f function) bool { return f.List == list })
}

// InGo returns the functions that enter Go.
func (all functions) InGo() functions {
	return filter(all, func(f function) bool { return f.Handler != "C" })
}

// A form says how a kind of parameter is written in each place. In its texts, $x is the name, $c
// the C type and $g the Go type.
//
// Pointers enter Go as integers, because callers pass values such as 1 with an empty array, and
// Go's runtime dies if it finds such a pointer on its stack.
type form struct{ cParams, cArgs, goParams, check, goArg string }

var forms = map[string]form{
	"":     {"unsigned long $x", "$x", "$x C.ulong", "", "uint64($x)"},
	"bool": {"unsigned char $x", "$x", "$x C.uchar", "", "$x != 0"},
	"*":    {"$c *$x", "(uintptr_t)$x", "$x C.uintptr_t", "$x >= firstAddress", "at[$g](c.Memory, $x)"},
	"?":    {"$c *$x", "(uintptr_t)$x", "$x C.uintptr_t", "", "at[$g](c.Memory, $x)"},
	"[]": {"$c *$x, unsigned long $x_count", "(uintptr_t)$x, $x_count", "$x C.uintptr_t, $xCount C.ulong",
		"isArray($x, $xCount)", "array[$g](c.Memory, $x, $xCount)"},
	"[*]": {"$c *$x, unsigned long *$x_count", "(uintptr_t)$x, (uintptr_t)$x_count", "$x, $xCount C.uintptr_t",
		"$xCount >= firstAddress", "output[$g]{c.Memory, $x, at[C.ulong](c.Memory, $xCount)}"},
	"[?]": {"$c *$x, unsigned long *$x_count", "(uintptr_t)$x, (uintptr_t)$x_count", "$x, $xCount C.uintptr_t",
		"", "output[$g]{c.Memory, $x, at[C.ulong](c.Memory, $xCount)}"},
}

// wrapped has the handler's argument for the types that take the caller's memory along.
var wrapped = map[string]string{
	"text":          "cText{c.Memory, $x}",
	"WARPHSM_BATCH": "cBatch{c.Memory, at[$g](c.Memory, $x)}",
}

// types holds the C and Go names of the types that are not spelt alike in both.
var types = map[string][2]string{
	"byte":     {"unsigned char", "byte"},
	"text":     {"unsigned char", ""},
	"pointer":  {"void *", "unsafe.Pointer"},
	"CK_ULONG": {"unsigned long", "uint64"},
}

var (
	listLine     = regexp.MustCompile(`^\[(.+)\]$`)
	functionLine = regexp.MustCompile(`^(\w+)\((.*?)\) (\S+)([\w ]*)(?:// (.*))?$`)
	parameter    = regexp.MustCompile(`^(\w+) ?(bool|\*|\?|\[\]|\[[*?]\]|)(\w*)$`)
)

func readFunctions(path string) (all functions, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	list := ""
	for line := range strings.SplitSeq(string(text), "\n") {
		if m := listLine.FindStringSubmatch(line); m != nil {
			list = m[1]
		} else if line != "" && line[0] != '#' {
			f, ok := parseFunction(list, line)
			if !ok {
				return nil, fmt.Errorf("%s: cannot read %q", path, line)
			}
			all = append(all, f)
		}
	}
	return all, nil
}

func parseFunction(list, line string) (f function, ok bool) {
	m := functionLine.FindStringSubmatch(line)
	if m == nil {
		return f, false
	}
	f = function{List: list, Name: m[1], Handler: m[3], Operations: strings.Fields(m[4]), Comment: m[5], Subject: "module"}
	for text := range strings.SplitSeq(m[2], ", ") {
		p := parameter.FindStringSubmatch(text)
		if p == nil {
			return f, false
		}
		f.Params = append(f.Params, param{p[1], p[2], p[3], len(f.Words)})
		f.add(p[1], forms[p[2]], p[3])
	}
	return f, true
}

func (f *function) add(name string, form form, kind string) {
	names, special := types[kind]
	if !special {
		names = [2]string{kind, "C." + kind}
	}
	fill := strings.NewReplacer("$x", name, "$c", names[0], "$g", names[1]).Replace
	f.CParams = append(f.CParams, strings.ReplaceAll(fill(form.cParams), "* *", "**"))
	f.CArgs = append(f.CArgs, fill(form.cArgs))
	f.GoParams = append(f.GoParams, fill(form.goParams))
	if f.Words = append(f.Words, name); strings.Contains(form.goParams, "Count") {
		f.Words = append(f.Words, name+"Count")
	}
	if form.check != "" {
		f.Checks = append(f.Checks, fill(form.check))
	}
	if name == "session" || name == "slot" {
		f.Subject = name
	} else {
		f.GoArgs = append(f.GoArgs, fill(cmp.Or(wrapped[kind], form.goArg)))
	}
}
