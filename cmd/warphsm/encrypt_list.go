package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/textfile"
	sm2 "github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// Each line of an encrypted list is the hex of what encrypt makes of a file with that item.

// maxListedMessage lets the hex of any ciphertext fit a line.
const maxListedMessage = textfile.MaxLine/2 - 1<<10

// A cipherList is one run of encrypt or decrypt with --each.
type cipherList struct {
	*cipherFlags
	pipeline
	scheme *cipherScheme
}

func (f *cipherFlags) runList(cmd *cobra.Command, k *key, scheme *cipherScheme, paths []string, run func(l *cipherList, output string) error) error {
	switch {
	case len(paths) > 1:
		return errOneList
	case k.kind() == keyfile.RSA:
	case scheme.batches == "" || f.format == "gmssl":
		return usagef("--each works with SM2, SM9, RSA, SM4 and AES keys, and not in GmSSL's format")
	}
	output, err := f.output.of(paths[0])
	if err != nil {
		return naming(printable(paths[0]), err)
	}
	l := &cipherList{f, pipeline{cmd: cmd, key: k}, scheme}
	if l.in, err = openInput(cmd, paths[0]); err != nil {
		return err
	}
	defer l.in.Close()
	return run(l, output)
}

func (l *cipherList) write(output string, mode fs.FileMode, what string, appendLine func(c *chunk, text []byte, i int) ([]byte, error)) error {
	total, err := l.writeTo(output, mode, func(c *chunk) ([]byte, error) {
		text, err := c.toLines(2*len(c.results)+64*c.count(), func(text []byte, i int) ([]byte, error) { return appendLine(c, text, i) })
		if err != nil {
			return nil, fmt.Errorf("%s, %w", l.in.name, err)
		}
		return text, nil
	})
	if err != nil {
		return err
	}
	return reportTally(l.cmd, output, what, total)
}

func (l *cipherList) encrypt(output string) error {
	l.what, l.operation, l.sources = "encrypting", l.scheme.batches+"-encrypt", []source{newMessageSource(l.in, l.each)}
	if l.key.kind() == keyfile.RSA {
		return l.encryptSingly(output)
	}
	mode := sm9Modes[l.mode]
	if l.identity != "" {
		l.shared = []batch.Column{batch.Shared([]byte(l.identity))}
	}
	if mode != 0 {
		l.operation, l.param = l.operation+"-sm4", []byte{mode}
	}
	if l.scheme.gcm != 0 {
		l.arrange = func(c *chunk) []batch.Column {
			nonces := c.nonces()
			_, _ = rand.Read(nonces.Data)
			return []batch.Column{nonces, batch.Shared(nil), c.columns[0].Column}
		}
	}
	isSM9 := l.key.kind().IsSM9()
	return l.write(output, publicFile, "ciphertext", func(c *chunk, text []byte, i int) ([]byte, error) {
		switch raw := c.call.Out[0].At(i); {
		case len(c.columns[0].At(i)) > maxListedMessage:
			return nil, fmt.Errorf("an item to encrypt has at most %d bytes", maxListedMessage)
		case c.call.Status[i] != batch.OK:
			return nil, errors.New("the key cannot encrypt this")
		case l.scheme.gcm != 0:
			return appendHexLine(hex.AppendEncode(text, c.call.In[0].At(i)), raw), nil
		case isSM9 && l.format != "raw":
			return appendHexLine(text, cipherfile.MarshalSM9(mode, raw)), nil
		case l.format == "c1c2c3":
			cipherfile.ToC1C2C3(raw)
			fallthrough
		case l.format == "raw":
			return appendHexLine(text, raw), nil
		default:
			return appendHexLine(text, sm2.Split(raw[1:]).AppendDER(nil)), nil
		}
	})
}

// encryptSingly is for RSA, which has no batch that encrypts.
func (l *cipherList) encryptSingly(output string) error {
	l.operation = ""
	return l.write(output, publicFile, "ciphertext", func(c *chunk, text []byte, i int) ([]byte, error) {
		ciphertext, err := l.scheme.encrypt(l.key, l.cipherFlags, c.columns[0].At(i))
		return appendHexLine(text, ciphertext), err
	})
}

func (c *chunk) nonces() batch.Column {
	c.scratch = sized(c.scratch, c.count()*cipherfile.NonceSize)
	return batch.Fixed(c.scratch, cipherfile.NonceSize)
}

// decrypt gives the batch the usual layouts. An item that fails there is tried as a file would be.
func (l *cipherList) decrypt(output string) error {
	l.what, l.operation = "decrypting", l.scheme.batches+"-decrypt"
	l.sources = []source{&encodedSource{newLineSource(l.in, 0, nil), appendCiphertext}}
	l.arrange = map[bool]func(*chunk) []batch.Column{true: splitNonces, false: l.rawCiphertexts}[l.scheme.gcm != 0]
	isRSA := l.key.kind() == keyfile.RSA
	if isRSA {
		batches, size, err := l.key.rsaBatches()
		if err != nil {
			return err
		}
		l.operation, l.param, l.arrange = batches+"-oaep-decrypt", ck.Flatten(&oaepParams), ofWidth(size)
	}
	return l.write(output, privateFile, "message", func(c *chunk, text []byte, i int) (_ []byte, err error) {
		plain := c.call.Out[0].At(i)
		if c.call.Status[i] != batch.OK {
			plain, err = l.scheme.decrypt(l.key, l.cipherFlags, c.columns[0].At(i))
			defer clear(plain)
		} else if isRSA {
			plain = plain[:binary.LittleEndian.Uint32(c.call.Out[1].At(i))]
		}
		switch {
		case err != nil:
			return nil, l.key.explained(err)
		case len(plain) > 0 && l.each == eachHex:
			return appendHexLine(text, plain), nil
		case len(plain) == 0 || bytes.IndexByte(plain, '\n') >= 0 || bytes.IndexByte(plain, '\r') >= 0:
			return nil, errors.New("the message is not one line; decrypt it as a file, or with --each hex")
		}
		return append(append(text, plain...), '\n'), nil
	})
}

// ofWidth lays ciphertexts end to end. One of another length becomes zeros, and so fails.
func ofWidth(width int) func(*chunk) []batch.Column {
	return func(c *chunk) []batch.Column {
		c.scratch = sized(c.scratch, c.count()*width)
		clear(c.scratch)
		column := batch.Fixed(c.scratch, width)
		for i := range c.count() {
			if ciphertext := c.columns[0].At(i); len(ciphertext) == width {
				copy(column.At(i), ciphertext)
			}
		}
		return []batch.Column{column}
	}
}

func splitNonces(c *chunk) []batch.Column {
	nonces, all, spans := c.nonces(), &c.columns[0], make([]batch.Span, c.count())
	for i, span := range all.Spans {
		n := copy(nonces.At(i), all.At(i))
		spans[i] = batch.Span{Offset: span.Offset + n, Length: span.Length - n}
	}
	return []batch.Column{nonces, batch.Shared(nil), batch.Ragged(all.Data, spans)}
}

// rawCiphertexts takes SM2's and SM9's out of their DER.
func (l *cipherList) rawCiphertexts(c *chunk) []batch.Column {
	all, spans, isSM2 := &c.columns[0], make([]batch.Span, c.count()), l.key.kind() == keyfile.SM2
	data := sized(c.scratch, len(all.Data)+c.count())[:0]
	for i := range spans {
		start := len(data)
		if !isSM2 {
			if mode, raw, _ := cipherfile.ParseSM9(sm9Modes[l.mode], all.At(i)); mode == 0 {
				data = append(data, raw...)
			}
		} else if parts, err := sm2.ParseDERCiphertext(all.At(i)); err == nil {
			data = append(append(append(append(data, 4), parts.C1...), parts.C3...), parts.C2...)
		} else {
			data = append(data, all.At(i)...)
		}
		spans[i] = batch.Span{Offset: start, Length: len(data) - start}
	}
	c.scratch = data
	return []batch.Column{batch.Ragged(data, spans)}
}
