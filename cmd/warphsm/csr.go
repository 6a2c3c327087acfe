package main

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/internal/csr"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/internal/sigfile"
)

func newCSR() *cobra.Command {
	var r csr.Request
	output, format := standardStream, "pem"
	cmd := &cobra.Command{Use: "csr KEY", Short: "Make a certificate request for a key", Args: arguments(1, 1)}
	requiredFlag(cmd, &r.Subject, "subject", "the subject `NAME` as OpenSSL takes it, such as /C=CN/O=Example/CN=gateway")
	cmd.Flags().StringSliceVar(&r.DNS, "dns", nil, "the subject's host `NAMES`")
	cmd.Flags().StringSliceVar(&r.Emails, "email", nil, "the subject's mail `ADDRESSES`")
	cmd.Flags().IPSliceVar(&r.Addresses, "ip", nil, "the subject's IP `ADDRESSES`")
	addSignerIDFlag(cmd, "")
	addOutputFlag(cmd, &output, "write to `FILE`")
	addChoice(cmd, &format, "format", "the form", "pem", "der")
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, _ []string) error {
		der, err := signRequest(cmd, k, &r)
		if err != nil {
			return err
		}
		return emitDER(cmd, output, publicFile, format, "CERTIFICATE REQUEST", der)
	})
}

func signRequest(cmd *cobra.Command, k *key, r *csr.Request) ([]byte, error) {
	algorithm, ok := sigfile.SchemeOf(k.kind()).Identifier()
	if !ok {
		return nil, fmt.Errorf("a key of type %s has no certificate", k.kind().Name)
	}
	scheme, call, err := signatureCall(cmd, k)
	if err != nil {
		return nil, err
	}
	public, _, err := keyfile.PublishPublic(k.Template)
	if err != nil {
		return nil, err
	}
	info, err := r.Info(public)
	if err != nil {
		return nil, usageError{err}
	}
	raw, err := k.sign(call, bytes.NewReader(info))
	if err != nil {
		return nil, err
	}
	return csr.Signed(info, algorithm, sigfile.Format{DER: true}.Append(nil, &scheme.Layout, raw, nil)), nil
}
