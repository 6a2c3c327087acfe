package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/migrate"
)

var sourcePIN = secret{"user PIN of the source token", "source-pin-file", "WARPHSM_SOURCE_PIN"}

const outcomeLeft = "not copied"

type migrationRow struct {
	objectRow
	Outcome string `json:"outcome"`
	Cause   string `json:"cause,omitempty"`
}

func newMigrate() *cobra.Command {
	var folder, library, label string
	cmd := &cobra.Command{
		Use:   "migrate (--from-folder DIR | --from LIBRARY)",
		Short: "Copy the keys and certificates of SoftHSM, or of another PKCS#11 token",
		Long: `Copy the objects of another token with their attributes, and name each one that is left. From
SoftHSM's folder, that includes the keys that are not extractable; from a library, only what it
lets out. Each key is tried before it is stored. The source is not changed, and a second run
copies only what is new.`,
		Args: arguments(0, 0),
	}
	cmd.Flags().StringVar(&folder, "from-folder", "", "SoftHSM's `DIR` of tokens, such as /var/lib/softhsm/tokens, or one token's folder")
	cmd.Flags().StringVar(&library, "from", "", "another PKCS#11 `LIBRARY`")
	cmd.Flags().StringVar(&label, "from-token", "", "the source token's `LABEL` or serial number (default: the only token)")
	_ = cmd.MarkFlagDirname("from-folder")
	cmd.MarkFlagsOneRequired("from-folder", "from")
	cmd.MarkFlagsMutuallyExclusive("from-folder", "from")
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, _ []string) error {
		open, path := migrate.OpenFolder, folder
		if cmd.Flags().Changed("from") {
			open, path = migrate.OpenLibrary, library
		}
		source, err := open(path, label)
		if err != nil {
			return err
		}
		defer source.Close()
		pin, err := sourcePIN.read(cmd)
		if err != nil {
			return err
		}
		defer clear(pin)
		count, err := source.Login(pin)
		if err != nil {
			return err
		}
		migration, err := migrate.New(source, s.Token, writable)
		if err != nil {
			return err
		}
		rows, err := copyObjects(cmd, migration, count)
		return errors.Join(reportMigration(cmd, rows), err)
	}, sourcePIN)
}

func copyObjects(cmd *cobra.Command, migration *migrate.Migration, count int) (rows []migrationRow, err error) {
	bar := newProgress(cmd, "copying", int64(count))
	defer bar.Close()
	for i := range count {
		outcome, err := migration.Copy(i)
		if err != nil {
			return rows, fmt.Errorf("the migration stopped after %d of %d objects: %w", i, count, err)
		}
		row := migrationRow{object{Template: outcome.Attributes}.row(), "copied", strings.Join(outcome.Notes, "; ")}
		if outcome.Err != nil {
			row.Outcome, row.Cause = outcomeLeft, outcome.Err.Error()
		} else if outcome.Present {
			row.Outcome = "already there"
		}
		rows = append(rows, row)
		_ = bar.Add(1)
	}
	return rows, nil
}

func reportMigration(cmd *cobra.Command, rows []migrationRow) error {
	slices.SortStableFunc(rows, func(a, b migrationRow) int { return a.compare(b.objectRow) })
	left := 0
	for _, row := range rows {
		if row.Outcome == outcomeLeft {
			left++
		}
	}
	err := reportTable(cmd, rows, "LABEL\tCLASS\tTYPE\tID\tOUTCOME", func(r migrationRow) []any {
		return []any{r.Label, r.Class, r.Type, r.ID, r.Outcome + prefixed(": ", r.Cause)}
	})
	if err == nil && left > 0 {
		return fmt.Errorf("%d of %d objects were not copied, so keep the source token", left, len(rows))
	}
	return err
}
