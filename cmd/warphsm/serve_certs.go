package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/server"
	"github.com/warphsm/warphsm/server/certs"
)

func init() { register(groupService, newCerts) }

type certsFlags struct {
	hosts, clients []string
	days           uint16
}

func newCerts() *cobra.Command {
	var flags certsFlags
	command := &cobra.Command{
		Use:   "certs FOLDER",
		Short: "Make the certificates of a server and its clients",
		Long: `Make the certificates of a server and its clients.

The first run makes FOLDER/authority, FOLDER/server and FOLDER/clients/NAME. Later runs add what
their flags name, under the same authority. Nothing is overwritten: to renew, move a folder away.`,
		Example: `  warphsm certs pki --host hsm1.example.com,hsm2.example.com --client web,billing
  warphsm certs pki --client audit`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return makeCerts(cmd, args[0], flags) },
	}
	command.Flags().StringSliceVar(&flags.hosts, "host", nil, "`name`s or addresses under which clients reach the servers (first run: this machine's loopback)")
	command.Flags().StringSliceVar(&flags.clients, "client", nil, "`name`s of clients (first run: "+server.DefaultTenant+")")
	command.Flags().Uint16Var(&flags.days, "days", 730, "how long the certificates last")
	return command
}

type issued struct {
	Folder  string    `json:"folder"`
	Serial  string    `json:"serial"`
	Expires time.Time `json:"expires"`
}

func makeCerts(cmd *cobra.Command, root string, flags certsFlags) error {
	authorityDir, serverDir := filepath.Join(root, "authority"), filepath.Join(root, "server")
	clientDir := func(name string) string { return filepath.Join(root, "clients", name) }
	if err := flags.complete(absent(authorityDir)); err != nil {
		return err
	}
	var folders []string
	if flags.hosts != nil {
		folders = append(folders, serverDir)
	}
	for _, name := range flags.clients {
		folders = append(folders, clientDir(name))
	}
	for _, folder := range folders {
		if !absent(folder) {
			return fmt.Errorf("%s exists already; move it away to make it anew", folder)
		}
	}
	authority, err := certs.OpenAuthority(authorityDir)
	if err != nil {
		return err
	}
	life := time.Duration(flags.days) * 24 * time.Hour
	var made []issued
	for _, folder := range folders {
		var certificate *x509.Certificate
		if folder == serverDir {
			certificate, err = authority.IssueServer(folder, flags.hosts, life)
		} else {
			certificate, err = authority.IssueClient(folder, filepath.Base(folder), life)
		}
		if err != nil {
			return err
		}
		made = append(made, issued{folder, certs.Serial(certificate), certificate.NotAfter})
	}
	return reportTable(cmd, made, "FOLDER\tSERIAL\tEXPIRES", func(c issued) []any {
		return []any{c.Folder, c.Serial, c.Expires.Format(time.DateOnly)}
	})
}

func (f *certsFlags) complete(firstRun bool) error {
	switch {
	case f.days == 0:
		return usagef("--days must be at least 1")
	case !firstRun && f.hosts == nil && f.clients == nil:
		return usagef("the authority exists already; say what to add with --host or --client")
	}
	if firstRun && f.hosts == nil {
		f.hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	if firstRun && f.clients == nil {
		f.clients = []string{server.DefaultTenant}
	}
	f.clients = slices.Compact(slices.Sorted(slices.Values(f.clients)))
	for _, name := range f.clients {
		if err := server.CheckName(name); err != nil {
			return usageError{err}
		}
	}
	for _, host := range f.hosts {
		if err := certs.CheckHost(host); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
