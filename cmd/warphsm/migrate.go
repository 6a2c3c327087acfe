package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/migrate"
)

func init() { register(groupTokens, newMigrate) }

var sourcePIN = secret{"user PIN of the source token", "source-pin-file", "WARPHSM_SOURCE_PIN"}

const outcomeLeft = "not copied"

type migrationRow struct {
	objectRow
	Outcome string `json:"outcome"`
	Cause   string `json:"cause,omitempty"`
}

func newMigrate() *cobra.Command {
	var library, label string
	cmd := &cobra.Command{
		Use:   "migrate --from LIBRARY",
		Short: "Copy the keys and certificates of another PKCS#11 token",
		Long: `Copy every object that another PKCS#11 token lets out, with its label, ID and uses, and
name each one that it does not. The source is not changed, and a second run copies only what is new.`,
		Args: arguments(0, 0),
	}
	requiredFlag(cmd, &library, "from", "the other PKCS#11 `LIBRARY`, such as /usr/lib/softhsm/libsofthsm2.so")
	cmd.Flags().StringVar(&label, "from-token", "", "the `LABEL` of its token (default: its only token)")
	return loggedIn(cmd, ck.UserNormal, func(cmd *cobra.Command, s *session, _ []string) error {
		source, err := migrate.Open(library, label)
		if err != nil {
			return err
		}
		defer source.Close()
		pin, err := sourcePIN.read(cmd)
		if err != nil {
			return err
		}
		defer clear(pin)
		if err := source.Login(pin); err != nil {
			return err
		}
		rows, err := copyObjects(cmd, source, s)
		if err != nil {
			return err
		}
		return reportMigration(cmd, rows)
	}, sourcePIN)
}

func copyObjects(cmd *cobra.Command, source *migrate.Source, s *session) (rows []migrationRow, err error) {
	objects, err := source.Objects()
	if err != nil {
		return nil, err
	}
	migration, err := migrate.New(source, s.Token, writable)
	if err != nil {
		return nil, err
	}
	bar := newProgress(cmd, "copying", int64(len(objects)))
	defer bar.Close()
	for _, handle := range objects {
		attributes, err := migration.Copy(handle)
		row := migrationRow{objectRow: object{Template: attributes}.row(), Outcome: "copied"}
		if errors.Is(err, migrate.ErrPresent) {
			row.Outcome = "already there"
		} else if err != nil {
			row.Outcome, row.Cause = outcomeLeft, err.Error()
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
