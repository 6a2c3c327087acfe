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
	"github.com/warphsm/warphsm/server/wire"
)

type certsFlags struct {
	hosts, clients []string
	days           uint16
	renew          bool
}

func newCerts() *cobra.Command {
	var flags certsFlags
	command := &cobra.Command{
		Use:   "certs FOLDER",
		Short: "Make the certificates of a server and its clients",
		Long: `Make the certificates of a server and its clients.

The first run makes FOLDER/authority, FOLDER/server and FOLDER/clients/NAME. Later runs add what
their flags name, under the same authority. No certificate outlasts the authority.

--renew gives new keys and certificates in place, to the folders that the flags name or else to all.
Renewing all also extends the authority, if it would end first. Running programs read the new files.`,
		Example: `  warphsm certs pki --host hsm1.example.com,hsm2.example.com --client web,billing
  warphsm certs pki --client audit
  warphsm certs pki --renew`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return makeCerts(cmd, args[0], flags) },
	}
	command.Flags().StringSliceVar(&flags.hosts, "host", nil, "`name`s or addresses under which clients reach the servers (first run: this machine's loopback)")
	command.Flags().StringSliceVar(&flags.clients, "client", nil, "`name`s of clients (first run: "+server.DefaultTenant+")")
	command.Flags().Uint16Var(&flags.days, "days", 730, "how long the certificates last")
	command.Flags().BoolVar(&flags.renew, "renew", false, "replace certificates that exist")
	return command
}

type issued struct {
	Folder  string    `json:"folder"`
	Serial  string    `json:"serial"`
	Expires time.Time `json:"expires"`
}

func makeCerts(cmd *cobra.Command, root string, flags certsFlags) error {
	authorityDir := filepath.Join(root, "authority")
	if err := flags.complete(absent(authorityDir)); err != nil {
		return err
	}
	folders, err := flags.folders(root)
	if err != nil {
		return err
	}
	authority, err := certs.OpenAuthority(authorityDir)
	if err != nil {
		return err
	}
	if flags.renewsAll() && time.Until(authority.Ends()) < flags.life() {
		if err := authority.Extend(); err != nil {
			return err
		}
	}
	var made []issued
	for _, folder := range folders {
		certificate, err := flags.issue(authority, folder, folder == filepath.Join(root, "server"))
		if err != nil {
			return err
		}
		if made = append(made, issued{folder, certs.Serial(certificate), certificate.NotAfter}); certificate.NotAfter.Equal(authority.Ends()) {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s ends early, with its authority\n", folder)
		}
	}
	return reportTable(cmd, made, "FOLDER\tSERIAL\tEXPIRES", func(c issued) []any {
		return []any{c.Folder, c.Serial, c.Expires.Format(time.DateOnly)}
	})
}

func (f *certsFlags) life() time.Duration { return time.Duration(f.days) * 24 * time.Hour }

func (f *certsFlags) renewsAll() bool { return f.renew && f.hosts == nil && f.clients == nil }

// folders returns those to make or to renew.
func (f *certsFlags) folders(root string) (folders []string, err error) {
	serverDir, clientsDir := filepath.Join(root, "server"), filepath.Join(root, "clients")
	if f.hosts != nil || f.renewsAll() && !absent(serverDir) {
		folders = append(folders, serverDir)
	}
	names := f.clients
	if f.renewsAll() {
		if names, err = fs.Glob(os.DirFS(clientsDir), "*/"+certs.CertificateFile); err != nil {
			return nil, err
		}
		names = wire.Map(names, filepath.Dir)
	}
	for _, name := range names {
		folders = append(folders, filepath.Join(clientsDir, name))
	}
	for _, folder := range folders {
		if f.renew && absent(folder) {
			return nil, fmt.Errorf("there is no %s to renew; make it without --renew", folder)
		} else if !f.renew && !absent(folder) {
			return nil, fmt.Errorf("%s exists already; --renew replaces it", folder)
		}
	}
	if folders == nil {
		return nil, fmt.Errorf("%s has no server or client to renew", root)
	}
	return folders, nil
}

func (f *certsFlags) issue(authority *certs.Authority, folder string, isServer bool) (*x509.Certificate, error) {
	switch life := f.life(); {
	case f.renew && isServer:
		return authority.Renew(folder, f.hosts, life)
	case f.renew:
		return authority.Renew(folder, nil, life)
	case isServer:
		return authority.IssueServer(folder, f.hosts, life)
	default:
		return authority.IssueClient(folder, filepath.Base(folder), life)
	}
}

func (f *certsFlags) complete(firstRun bool) error {
	switch {
	case f.days == 0:
		return usagef("--days must be at least 1")
	case firstRun && f.renew:
		return usagef("that folder has no authority to renew with")
	case !firstRun && !f.renew && f.hosts == nil && f.clients == nil:
		return usagef("the authority exists already; say what to add with --host or --client, or give --renew")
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
