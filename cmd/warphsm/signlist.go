package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/sigfile"
	"github.com/warphsm/warphsm/internal/textfile"
)

// maxListed is how many invalid items a message names.
const maxListed = 20

// A signatureList is one run of sign or verify with --each.
type signatureList struct {
	verifier
	cmd           *cobra.Command
	each          string
	operations    string
	in            *input
	signaturePath string
}

func (f *signatureFlags) runList(cmd *cobra.Command, k *key, scheme *sigfile.Scheme, call ck.Call, paths []string, run func(*signatureList) error) (err error) {
	if k.kind().Type == ck.KeyRSA {
		batches, size, err := k.rsaBatches()
		if err != nil {
			return err
		}
		scheme = scheme.ForLists(batches, size)
	}
	list := &signatureList{verifier: verifier{k, scheme, call, cmp.Or(f.format, "der-hex")}, cmd: cmd, each: f.each, operations: scheme.Digests}
	switch f.each {
	case eachLine, eachHex:
		list.operations = scheme.Messages
	case eachDigest:
		list.format = cmp.Or(f.format, "raw")
	}
	switch {
	case len(paths) > 1:
		return errOneList
	case list.operations == "":
		return usagef("--each %s does not work with a key of type %s", f.each, k.kind().Name)
	case list.format == "der" && !scheme.Layout.Verbatim():
		return usagef("DER signatures differ in length, so a list needs --format der-hex or der-base64")
	case list.operations == scheme.Digests && call.Param != nil:
		return usagef("a digest holds its signer ID already, so --id is for --each line")
	}
	if list.signaturePath, err = f.signature.of(paths[0]); err != nil {
		return err
	}
	if list.in, err = openInput(cmd, paths[0]); err != nil {
		return err
	}
	defer list.in.Close()
	return run(list)
}

func (l *signatureList) pipeline(what, operation string) *pipeline {
	p := &pipeline{cmd: l.cmd, in: l.in, what: what, key: l.key, operation: operation, param: l.call.Param}
	switch l.each {
	case eachDigest:
		p.sources = []source{newRecordSource(l.in, l.scheme.DigestSize, "digests")}
	case eachHexDigest:
		p.sources = []source{newLineSource(l.in, l.scheme.DigestSize, parseHexDigest)}
	default:
		p.sources = []source{newMessageSource(l.in, l.each)}
	}
	if l.operations == l.scheme.Digests && l.scheme.DigestPrefix != nil {
		p.arrange = l.prefixDigests
	}
	if l.call.Mechanism == ck.SM4CBCMAC {
		p.shared = []batch.Column{batch.Shared(make([]byte, l.scheme.Layout.Size))} // the IV
	}
	if l.call.Mechanism == ck.SM9Sign && p.param != nil {
		p.shared, p.param = []batch.Column{batch.Shared(p.param)}, nil
	}
	return p
}

func (l *signatureList) prefixDigests(c *chunk) []batch.Column {
	width := len(l.scheme.DigestPrefix) + l.scheme.DigestSize
	c.scratch = sized(c.scratch, c.count()*width)[:0]
	for i := range c.count() {
		c.scratch = append(append(c.scratch, l.scheme.DigestPrefix...), c.columns[0].At(i)...)
	}
	return append([]batch.Column{batch.Fixed(c.scratch, width)}, c.call.In[1:]...)
}

func parseHexDigest(digest, line []byte) error {
	if len(line) == 2+2*len(digest) && line[0] == '0' && line[1]|0x20 == 'x' {
		line = line[2:]
	}
	if textfile.ParseHex(digest, line) {
		return nil
	}
	return fmt.Errorf("a digest is %d hex digits, with nothing else on its line", 2*len(digest))
}

func (l *signatureList) sign() error {
	format, layout := sigfile.FormatNamed(l.format), &l.scheme.Layout
	total, err := l.pipeline("signing", l.operations+"-sign").writeTo(l.signaturePath, publicFile, func(c *chunk) ([]byte, error) {
		if i := c.firstFailure(); i >= 0 {
			return nil, fmt.Errorf("%s, %s: the key cannot sign this", l.in.name, c.place(i))
		}
		if format.Text == "" {
			return c.results, nil
		}
		scratch := make([]byte, 2*layout.Size)
		return c.toLines(c.count()*2*(layout.Size+9), func(text []byte, i int) ([]byte, error) {
			return format.Append(text, layout, c.results[i*layout.Size:][:layout.Size], scratch), nil
		})
	})
	if err != nil {
		return err
	}
	return reportTally(l.cmd, l.signaturePath, l.scheme.Noun(), total)
}

// signatureSource turns a line that is no signature into zeros, so that only its own item fails.
func (l *signatureList) signatureSource(in *input) source {
	format, layout := sigfile.FormatNamed(l.format), &l.scheme.Layout
	if format.Text == "" {
		return newRecordSource(in, layout.Size, l.scheme.Noun()+"s")
	}
	return newLineSource(in, layout.Size, func(raw, line []byte) error {
		if !format.ParseLine(layout, raw, line) {
			clear(raw)
		}
		return nil
	})
}

// listVerdict is the outcome of verifying a list.
type listVerdict struct {
	tally
	Invalid int `json:"invalid"`
	// First names the first few of them.
	First []string `json:"first_invalid,omitempty"`
	Cause string   `json:"cause,omitempty"`
	// all has a bit for each number of a line or an item, set if that is invalid.
	all []byte
}

func (v *listVerdict) note(number int) {
	v.Invalid++
	v.all = append(v.all, make([]byte, max(0, number/8+1-len(v.all)))...)
	v.all[number/8] |= 1 << (number % 8)
}

// printJSON adds the numbers of all invalid items as it writes, since there may be billions.
func (v *listVerdict) printJSON(w io.Writer) error {
	fields, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	out, separator := bufio.NewWriter(w), ""
	fmt.Fprintf(out, "%s,\n  \"invalid_at\": [", bytes.TrimSuffix(fields, []byte("\n}")))
	for number := range 8 * len(v.all) {
		if v.all[number/8]>>(number%8)&1 != 0 {
			fmt.Fprint(out, separator, number)
			separator = ", "
		}
	}
	fmt.Fprint(out, "]\n}\n")
	return out.Flush()
}

func (l *signatureList) verify() error {
	signatures, err := openInput(l.cmd, l.signaturePath)
	if err != nil {
		return err
	}
	defer signatures.Close()
	var verdict listVerdict
	p := l.pipeline("verifying", l.operations+"-verify")
	p.sources = append(p.sources, l.signatureSource(signatures))
	p.consume = func(c *chunk) error { return l.count(c, &verdict) }
	verdict.tally, err = p.run()
	if errors.Is(err, errUneven) {
		return fmt.Errorf("%s does not have one %s for each item of %s", signatures.name, l.scheme.Noun(), l.in.name)
	} else if err != nil {
		return err
	}
	if verdict.Invalid == 0 {
		return report(l.cmd, verdict, "All %d %ss are valid.", verdict.Items, l.scheme.Noun())
	}
	err = fmt.Errorf("%d of %d %ss are not valid, first at %s", verdict.Invalid, verdict.Items, l.scheme.Noun(), strings.Join(verdict.First, ", "))
	if verdict.Cause != "" {
		err = fmt.Errorf("%w; at %s, %s", err, verdict.First[0], verdict.Cause)
	}
	if wantsJSON(l.cmd) {
		return errors.Join(err, verdict.printJSON(l.cmd.OutOrStdout()))
	}
	return err
}

func (l *signatureList) count(c *chunk, verdict *listVerdict) error {
	first := c.firstFailure()
	if first < 0 {
		return nil
	}
	if verdict.Invalid == 0 {
		verdict.Cause = l.explain(c, first)
	}
	for i, status := range c.call.Status {
		if status == batch.OK {
			continue
		}
		if verdict.note(c.number(i)); len(verdict.First) < maxListed {
			verdict.First = append(verdict.First, c.place(i))
		}
	}
	return nil
}

// explain looks for a cause in an item's encoding and signer ID.
func (l *signatureList) explain(c *chunk, i int) string {
	v, signatures := l.verifier, &c.columns[1].Column
	if sigfile.FormatNamed(v.format).Text != "" {
		signatures = &c.columns[1].saved.Column
	}
	item := c.columns[0].At(i)
	if l.operations == l.scheme.Digests {
		v.call, item = ck.Call{Mechanism: l.scheme.DigestMechanism}, c.call.In[0].At(i)
	}
	if trimmed := bytes.TrimSpace(item); l.each == eachLine && len(trimmed) < len(item) && v.check(inMemory(trimmed), signatures.At(i)) == nil {
		return "the line has gained white space at an end since it was signed"
	}
	causes, err := v.diagnose(inMemory(item), signatures.At(i))
	if err != nil {
		return ""
	}
	return strings.Join(causes, ", and ")
}
