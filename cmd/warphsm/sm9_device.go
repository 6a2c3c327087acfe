package main

import (
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms/catalog"
	"github.com/warphsm/warphsm/mechanisms/sm9"
)

func newDeviceSecret() *cobra.Command {
	var transport, identity string
	output := standardStream
	cmd := &cobra.Command{
		Use:   "device-secret {FILE | --id IDENTITY}",
		Short: "Compute the secrets with which devices open their lines of extract",
		Long: `Compute the secret with which a device opens its own line of 'warphsm sm9 extract', and
no other. It follows from the file that the transport key was imported from, since a token
reveals neither. For a FILE of identities, each line of the output is an identity, a tab,
and its secret in hex. With --id it is the hex alone, for 'warphsm import --type sm4 --wrapping'.`,
		Args: arguments(0, 1),
	}
	requiredFlag(cmd, &transport, "transport-file", "read the transport key, in hex, from `FILE`")
	cmd.Flags().Var(identityFlag{&identity}, "id", "the one device's `IDENTITY`")
	addOutputFlag(cmd, &output, "write to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (identity == "") {
			return usagef("give either a file of identities, or one with --id")
		}
		delivery, err := readDelivery(cmd, transport)
		if err != nil {
			return err
		}
		defer delivery.Wipe()
		if identity == "" {
			return writeDeviceSecrets(cmd, delivery, args[0], output)
		}
		line := appendDeviceSecret(make([]byte, 0, deviceSecretText), delivery, []byte(identity))
		defer clear(line)
		return emit(cmd, output, privateFile, line)
	}
	return cmd
}

// readDelivery reads a transport key as import does. AES has every length that SM4 has.
func readDelivery(cmd *cobra.Command, path string) (*sm9.Delivery, error) {
	contents, err := readKeyFile(cmd, path, keyfile.Options{Kind: keyfile.AES})
	if err != nil {
		return nil, err
	}
	for _, key := range contents.Keys {
		defer catalog.All.Wipe(key.Private)
		if key.Kind == keyfile.AES && catalog.All.CompleteKey(&key.Private) == nil {
			value, _ := key.Private.Get(ck.Value)
			return sm9.DeviceDelivery(value), nil
		}
	}
	return nil, fmt.Errorf("%s does not hold a transport key, which is 16, 24 or 32 bytes in hex", path)
}

// deviceSecretText is the length of what appendDeviceSecret adds.
const deviceSecretText = 2*sm9.DeviceSecretSize + 1

func appendDeviceSecret(text []byte, delivery *sm9.Delivery, identity []byte) []byte {
	var secret [sm9.DeviceSecretSize]byte
	defer clear(secret[:])
	delivery.DeviceSecret(&secret, identity)
	return append(hex.AppendEncode(text, secret[:]), '\n')
}

func writeDeviceSecrets(cmd *cobra.Command, delivery *sm9.Delivery, path, output string) error {
	if output == standardStream && wantsJSON(cmd) {
		return errReportAndData
	}
	in, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer in.Close()
	var total tally
	var text []byte
	defer func() { clear(text[:cap(text)]) }()
	source, start := newIdentitySource(in), time.Now()
	err = writeOutput(cmd, output, privateFile, func(w io.Writer) error {
		for identities := new(items); ; total.Items += identities.count {
			if err := source.read(identities, chunkItems); err != nil {
				return err
			} else if err := source.check(identities); err != nil {
				return err
			} else if identities.count == 0 && total.Items == 0 {
				return errEmptyList(in)
			} else if err := source.decode(identities); err != nil || identities.count == 0 {
				return err
			}
			text = sized(text, len(identities.Data)+(1+deviceSecretText)*identities.count)[:0]
			for i := range identities.count {
				text = appendDeviceSecret(append(append(text, identities.At(i)...), '\t'), delivery, identities.At(i))
			}
			if _, err := w.Write(text); err != nil {
				return err
			}
		}
	})
	if total.Seconds = time.Since(start).Seconds(); err != nil {
		return err
	}
	return reportTally(cmd, output, "secret", total)
}
