package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/keystore"
	"github.com/warphsm/warphsm/token"
)

func newAudit() *cobra.Command {
	return parent("audit", "Check and read a token's audit trail", newAuditVerify(), newAuditShow(), newAuditUsage(), newAuditIssued(), newAuditArchive())
}

// withAuditor makes run the body of cmd. Either PIN opens the trail.
func withAuditor(cmd *cobra.Command, run func(*cobra.Command, *token.View) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = arguments(0, 0)
	}
	return withTrailLogin(cmd, cmd.Flags().Bool("so", false, "log in with the SO PIN"), run)
}

func withTrailLogin(cmd *cobra.Command, officer *bool, run func(*cobra.Command, *token.View) error) *cobra.Command {
	return onStoredToken(cmd, func(cmd *cobra.Command, _ *store, s *session) error {
		if err := s.logIn(cmd, role(*officer)); err != nil {
			return err
		}
		return run(cmd, s.Token.(*token.View))
	}, userPIN, soPIN)
}

func role(officer bool) ck.User {
	if officer {
		return ck.UserSO
	}
	return ck.UserNormal
}

type trailVerdict struct {
	Intact bool `json:"intact"`
	// Entries counts those that passed, with the archived ones.
	Entries  uint64 `json:"entries"`
	Archived uint64 `json:"archived,omitempty"`
	Error    string `json:"error,omitempty"`
}

func newAuditVerify() *cobra.Command {
	var least uint64
	cmd := &cobra.Command{
		Use:   "verify [ARCHIVE...]",
		Short: "Check that no entry was edited, removed or moved",
		Long: `Check that no entry was edited, removed or moved, in the token and in the archives that are named.
Those may come in any order, and must reach from the oldest of them to the token's own entries.`,
		Args: arguments(0, math.MaxInt),
	}
	cmd.Flags().Uint64Var(&least, "at-least", 0, "the `COUNT` that an earlier check printed; fewer entries mean that an old copy of the token was put back")
	return withAuditor(cmd, func(cmd *cobra.Command, view *token.View) error {
		end, err := view.Archived()
		verdict := trailVerdict{Entries: end.Entries, Archived: end.Entries}
		var unchecked uint64
		if err == nil {
			unchecked, err = checkArchives(cmd, cmd.Flags().Args(), end)
		}
		if err == nil {
			bar := newProgress(cmd, "verifying", -1)
			err = view.Audit(func(e keystore.Event) error {
				verdict.Entries = max(verdict.Entries, e.Number)
				return bar.Add(1)
			})
			_ = bar.Close()
		}
		before := verdict.Entries
		if info, _ := view.Info(); info.Flags&ck.FlagWriteProtected == 0 {
			before-- // This command's own login is an entry.
		}
		if err == nil && before < least {
			err = fmt.Errorf("the audit trail had %d entries before this check, not %d: the token is an older copy", before, least)
		}
		if verdict.Intact = err == nil; verdict.Intact {
			return report(cmd, verdict, "The audit trail is intact, with %d entries.%s", verdict.Entries, describeArchived(end.Entries, unchecked))
		}
		if verdict.Error = err.Error(); wantsJSON(cmd) {
			return errors.Join(err, printJSON(cmd, verdict))
		}
		return err
	})
}

func newAuditShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show", Short: "Print the entries that pass the check; with --json, one object on each line"}
	return withAuditor(cmd, func(cmd *cobra.Command, view *token.View) error {
		out := bufio.NewWriter(cmd.OutOrStdout())
		write := func(event keystore.Event) error {
			_, err := fmt.Fprintln(out, describeEvent(event))
			return err
		}
		if encoder := json.NewEncoder(out); wantsJSON(cmd) {
			write = func(event keystore.Event) error { return encoder.Encode(event) }
		}
		return cmp.Or(view.Audit(write), out.Flush())
	})
}

func describeEvent(e keystore.Event) string {
	var about []string
	if e.Label != "" || e.Object != 0 {
		about = append(about, fmt.Sprintf("%q", e.Label))
	}
	if e.Detail != "" {
		about = append(about, printable(e.Detail))
	}
	if e.Signatures != 0 {
		about = append(about, counted(e.Signatures, "signature"))
	}
	if e.OtherUses != 0 {
		about = append(about, counted(e.OtherUses, "other use"))
	}
	if e.Failures != 0 {
		about = append(about, counted(e.Failures, "failure"))
	}
	if e.Issued != nil {
		about = append(about, describeIssued(e.Issued))
	}
	who := strings.TrimSpace(e.Role + prefixed(" as ", e.Client))
	if !e.Sealed {
		who += ", without a login"
	}
	if e.Number == 0 {
		return fmt.Sprintf("%-6s %s  %-14s %s", "-", e.Time.Format(time.RFC3339), e.Action, strings.Join(about, " "))
	}
	return fmt.Sprintf("%-6d %s  %-14s %s(%s)", e.Number, e.Time.Format(time.RFC3339), printable(e.Action),
		strings.Join(append(about, ""), " "), printable(strings.TrimPrefix(who, "as ")))
}

type usageRow struct {
	Object     uint64    `json:"object"`
	Label      string    `json:"label"`
	Signatures uint64    `json:"signatures"`
	OtherUses  uint64    `json:"other_uses"`
	Failures   uint64    `json:"failures"`
	Last       time.Time `json:"last"`
}

func newAuditUsage() *cobra.Command {
	cmd := &cobra.Command{Use: "usage", Short: "Add up the signatures, other uses and failures of each key"}
	return withAuditor(cmd, func(cmd *cobra.Command, view *token.View) error {
		keys := map[uint64]usageRow{}
		err := view.Audit(func(e keystore.Event) error {
			if sum := keys[e.Object]; e.Sealed && e.Signatures+e.OtherUses+e.Failures != 0 {
				keys[e.Object] = usageRow{
					e.Object, e.Label, sum.Signatures + e.Signatures, sum.OtherUses + e.OtherUses, sum.Failures + e.Failures, e.Time,
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		rows := slices.SortedFunc(maps.Values(keys), func(a, b usageRow) int {
			return cmp.Or(cmp.Compare(a.Label, b.Label), cmp.Compare(a.Object, b.Object))
		})
		return reportTable(cmd, rows, "LABEL\tSIGNATURES\tOTHER USES\tFAILURES\tLAST", func(r usageRow) []any {
			return []any{r.Label, r.Signatures, r.OtherUses, r.Failures, r.Last.Format(time.RFC3339)}
		})
	})
}
