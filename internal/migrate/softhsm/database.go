package softhsm

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/warphsm/warphsm/ck"
)

const (
	databaseFile = "sqlite3.db"
	headerID     = 1
)

// A database is the store in SQLite. It has a table for each kind of value, with a row for each
// attribute. They have no index, so list reads them once and keeps all, still encrypted.
type database struct {
	path    string
	ids     []int64
	objects map[int64][]field
}

func (d *database) header() ([]field, error) {
	err := d.load(fmt.Sprint("= ", headerID))
	return d.objects[headerID], err
}

func (d *database) list() (int, error) {
	err := d.load(fmt.Sprint("!= ", headerID))
	return len(d.ids), err
}

func (d *database) place(i int) string { return fmt.Sprintf("object %d in %s", d.ids[i], d.path) }

func (d *database) object(i int) ([]field, error) {
	fields := slices.Clone(d.objects[d.ids[i]])
	for i := range fields {
		fields[i].Value = bytes.Clone(fields[i].Value)
	}
	return fields, nil
}

// load reads the objects whose IDs meet a condition.
func (d *database) load(condition string) error {
	path, err := filepath.Abs(d.path)
	if err != nil {
		return err
	}
	// SQLite would not say why it cannot open the file.
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	file.Close()
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(10000)"}).String())
	if err != nil {
		return err
	}
	defer db.Close()
	err = d.scan(db, condition)
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && (failure.Code() == codes.SQLITE_BUSY || failure.Code() == codes.SQLITE_READONLY_ROLLBACK) {
		return fmt.Errorf("%s is in the middle of a change; let SoftHSM open it and end, and try again: %w", d.path, err)
	} else if err != nil {
		return Damaged(d.path, err)
	}
	return nil
}

// scan uses one statement, and so sees one state of the store. It gives the objects first, and then
// their attributes from old to new.
func (d *database) scan(db *sql.DB, condition string) error {
	query := "select id, 0, 0, null, null from object where id " + condition
	for _, table := range []struct {
		name, columns string
		kind          int
	}{
		{"boolean", "value, null", kindBool}, {"integer", "value, null", kindNumber},
		{"binary", "null, value", kindBytes}, {"array", "null, value", kindTemplate},
	} {
		query += fmt.Sprintf(" union all select object_id, %d, type, %s from attribute_%s where object_id %s", table.kind, table.columns, table.name, condition)
	}
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	d.ids, d.objects = nil, map[int64][]field{}
	for rows.Next() {
		var id, kind, attribute int64
		var number sql.NullInt64
		var value []byte
		if err := rows.Scan(&id, &kind, &attribute, &number, &value); err != nil {
			return err
		}
		if fields, exists := d.objects[id]; kind == 0 {
			d.ids, d.objects[id] = append(d.ids, id), nil
		} else if exists {
			if d.objects[id], err = withRow(fields, ck.Attribute(attribute), kind, uint64(number.Int64), value); err != nil {
				return fmt.Errorf("object %d: %w", id, err)
			}
		}
	}
	return rows.Err()
}

// withRow sets the attribute of one row.
func withRow(fields []field, attribute ck.Attribute, kind int64, number uint64, value []byte) (_ []field, err error) {
	f := field{Attr: attribute.Bytes(value)}
	switch {
	case kind == kindBool:
		f.Attr = attribute.Bool(number != 0)
	case kind == kindNumber:
		f.Attr = ck.Ulong(attribute, number)
	case kind == kindTemplate:
		f.Value, err = databaseLayout.template(value)
	case attribute == ck.AllowedMechanisms:
		f.Value, err = databaseLayout.mechanisms(value)
	default:
		f.isBytes = true
	}
	if fields = slices.DeleteFunc(fields, func(old field) bool { return old.Type == attribute }); len(fields) == maxFields {
		err = errors.New("it has too many attributes")
	}
	return append(fields, f), err
}
