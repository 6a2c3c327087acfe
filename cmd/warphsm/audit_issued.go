package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/server/wire"
	"github.com/warphsm/warphsm/token"
)

func describeIssued(issued *keystore.Issued) string {
	names := wire.Map(issued.Identities, strconv.Quote)
	if more := issued.Count - len(names); more > 0 {
		return fmt.Sprintf("for %s and %d more, with the digest %s", strings.Join(names, ", "), more, printable(issued.Digest))
	}
	return "for " + strings.Join(names, ", ")
}

// A roll is the identities that a key centre believes it has issued keys to, in the order of its lists.
type roll struct {
	batch.Column
	// places finds the identities by the name that an entry gives the first of a long list.
	places map[string][]int
	lines  []rollLine
}

// A rollLine is where an identity stands. Only the first line of one that comes again counts.
type rollLine struct {
	file            *input
	number          int
	repeats, issued bool
}

// find returns the first line of an identity, or nil.
func (r *roll) find(identity []byte) *rollLine {
	for _, place := range r.places[token.NameIdentity(identity)] {
		if bytes.Equal(r.At(place), identity) {
			return &r.lines[place]
		}
	}
	return nil
}

func (r *roll) read(cmd *cobra.Command, path string) error {
	in, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer in.Close()
	lines := in.lines()
	for lines.Scan() {
		identity, _, _ := bytes.Cut(lines.Bytes(), []byte{'\t'})
		if identity = bytes.TrimSpace(identity); len(identity) > 0 {
			r.lines = append(r.lines, rollLine{file: in, number: lines.Number(), repeats: r.find(identity) != nil})
			name := token.NameIdentity(identity)
			r.places[name] = append(r.places[name], len(r.Spans))
			r.Spans = append(r.Spans, batch.Span{Offset: len(r.Data), Length: len(identity)})
			r.Data = append(r.Data, identity...)
		}
	}
	return lines.Err()
}

// account ticks off the identities of an entry, and returns how many are not on the roll. Of those it
// returns the first, unless the entry has only a digest.
func (r *roll) account(entry *keystore.Issued) (strangers int, stranger string) {
	if len(entry.Identities) < entry.Count {
		for _, first := range r.places[entry.Identities[0]] {
			if first+entry.Count <= len(r.Spans) && token.DigestIdentities(r.From(first), entry.Count) == entry.Digest {
				for i := range entry.Count {
					r.tick(r.At(first + i))
				}
				return 0, ""
			}
		}
		return entry.Count, ""
	}
	for _, text := range entry.Identities {
		if !r.tick(token.ParseIdentity(text)) {
			strangers, stranger = strangers+1, cmp.Or(stranger, text)
		}
	}
	return strangers, stranger
}

func (r *roll) tick(identity []byte) (found bool) {
	line := r.find(identity)
	if line != nil {
		line.issued = true
	}
	return line != nil
}

type issuedVerdict struct {
	Listed int `json:"listed"`
	Issued int `json:"issued"`
	// Missing is the place of the first identity that has had no key.
	Missing string `json:"missing,omitempty"`
	// Strangers counts the keys that went to identities which the lists lack, and Entries names their entries.
	Strangers int      `json:"strangers"`
	Entries   []uint64 `json:"entries,omitempty"`
	// Unnamed counts the entries of release 0.1.0, which name no identities.
	Unnamed int `json:"unnamed,omitempty"`
	// stranger is the first that the Entries name, and unmatched says that one has only a digest.
	stranger  string
	unmatched bool
}

func (v *issuedVerdict) count(lines []rollLine) {
	for _, line := range lines {
		if line.repeats {
			continue
		}
		if v.Listed++; line.issued {
			v.Issued++
		} else if v.Missing == "" {
			v.Missing = fmt.Sprintf("%s, line %d", line.file.name, line.number)
		}
	}
}

func newAuditIssued() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issued MASTER FILE...",
		Short: "Check that an SM9 master key has made keys for the identities in the files, and for no others",
		Long: `Check that an SM9 master key has made keys for the identities in the files, and for no others.
MASTER is the key's label in the trail. Each FILE is an input or an output of 'warphsm sm9
extract'. Of a long list the trail has a digest, so give such lists whole, and in their order.`,
		Args: arguments(2, math.MaxInt),
	}
	return withAuditor(cmd, runAuditIssued)
}

func runAuditIssued(cmd *cobra.Command, view *token.View) error {
	master, r := cmd.Flags().Arg(0), roll{places: map[string][]int{}}
	for _, path := range cmd.Flags().Args()[1:] {
		if err := r.read(cmd, path); err != nil {
			return err
		}
	}
	var verdict issuedVerdict
	err := view.Audit(func(e keystore.Event) error {
		switch {
		case !e.Sealed || e.Action != token.IssueAction || e.Label != master:
		case e.Issued == nil:
			verdict.Unnamed++
		default:
			if strangers, stranger := r.account(e.Issued); strangers > 0 {
				verdict.Strangers, verdict.Entries = verdict.Strangers+strangers, append(verdict.Entries, e.Number)
				verdict.stranger, verdict.unmatched = cmp.Or(verdict.stranger, stranger), verdict.unmatched || stranger == ""
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	verdict.count(r.lines)
	if err = verdict.failure(master); err == nil {
		return report(cmd, verdict, "%q has made keys for all %d identities, and for no others.", master, verdict.Listed)
	} else if wantsJSON(cmd) {
		return errors.Join(err, printJSON(cmd, verdict))
	}
	return err
}

func (v issuedVerdict) failure(master string) (err error) {
	if v.Issued < v.Listed {
		err = fmt.Errorf("the trail shows keys of %q for only %d of the %d identities, and none for %s", master, v.Issued, v.Listed, v.Missing)
	}
	if v.Strangers > 0 {
		err = errors.Join(err, fmt.Errorf("%q has made %s that the files do not account for; see entry %d of 'warphsm audit show'",
			master, counted(uint64(v.Strangers), "key"), v.Entries[0]))
	}
	if v.stranger != "" {
		err = errors.Join(err, fmt.Errorf("the files lack %q", v.stranger))
	}
	if v.unmatched {
		err = errors.Join(err, errors.New("the trail has only a digest of a long list, which matches that list whole and in its order"))
	}
	if v.Unnamed > 0 {
		err = errors.Join(err, fmt.Errorf("%d entries of %q are from release 0.1.0, and name no identities", v.Unnamed, master))
	}
	return err
}
