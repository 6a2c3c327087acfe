package main

import (
	"context"
	"fmt"
	"io/fs"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/semaphore"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/cipherfile"
	"github.com/warphsm/warphsm/internal/keyfile"
	"github.com/warphsm/warphsm/mechanisms"
)

const (
	encryptedSuffix = ".enc"
	// A file with one tag is held whole, since nothing of it may come out before that is checked.
	maxPlaintext  = 1 << 30
	maxCiphertext = maxPlaintext + 1<<10
)

// cipherMemory bounds the bytes of the files that are in work together.
var cipherMemory int64 = 128 << 20

// cipherFlags are the flags of encrypt and decrypt.
type cipherFlags struct {
	format, identity, mode, each string
	output                       companion
	chunks                       *chunker
}

func (f *cipherFlags) add(cmd *cobra.Command, outputDefault string, derive func(string) (string, error)) {
	f.output = companion{flag: "output", derive: derive}
	addOutputFlag(cmd, &f.output.path, "write to `FILE` (default: "+outputDefault+")")
	addChoice(cmd, &f.mode, "mode", "the SM9 cipher (default xor; DER names its own)", sm9ModeNames...)
	addChoice(cmd, &f.each, "each", "take FILE as a list, whose messages are", eachLine, eachHex)
}

func newEncrypt() *cobra.Command {
	var flags cipherFlags
	cmd := &cobra.Command{
		Use:   "encrypt KEY FILE...",
		Short: "Encrypt files",
		Long: `Encrypt each FILE into FILE.enc. SM4, AES and ML-KEM keys take any size, and others 1 GiB.
An SM2 or SM9 key gives DER, as OpenSSL and gmsm read it; --format raw gives C1 || C3 || C2,
and c1c2c3 the order of BouncyCastle. RSA uses OAEP with SHA-256. SM4 and AES give
nonce || GCM ciphertext || tag up to 1 MiB or with --format raw, and otherwise chunks.` + messageListHelp,
		Args: arguments(2, anyNumber),
	}
	flags.add(cmd, "FILE"+encryptedSuffix, withSuffix(encryptedSuffix))
	addChoice(cmd, &flags.format, "format", "the ciphertext's layout", "der", "raw", "c1c2c3", "gmssl")
	cmd.Flags().Var(identityFlag{&flags.identity}, "id", "the SM9 recipient's `IDENTITY`")
	return withPublicKey(cmd, (*session).recipientKey, func(cmd *cobra.Command, k *key, paths []string) error {
		scheme, err := flags.schemeFor(k)
		if err != nil {
			return err
		}
		if k.kind().IsSM9() && flags.identity == "" {
			return errNoRecipient
		}
		if flags.each != "" {
			return flags.runList(cmd, k, scheme, paths, (*cipherList).encrypt)
		} else if flags.format == "" {
			flags.chunks = k.chunker(mechanisms.Encrypt)
		}
		return flags.transform(cmd, "encrypting", paths, maxPlaintext, publicFile, func(plain []byte) ([]byte, error) {
			return scheme.encrypt(k, &flags, plain)
		})
	})
}

func newDecrypt() *cobra.Command {
	var flags cipherFlags
	cmd := &cobra.Command{
		Use:   "decrypt KEY FILE...",
		Short: "Decrypt files",
		Long:  "Decrypt each FILE.enc into FILE. It may be in any layout that 'warphsm encrypt' writes,\nand in binary, hex or base64. With --each, FILE has a ciphertext on each line.",
		Args:  arguments(2, anyNumber),
	}
	flags.add(cmd, "FILE without "+encryptedSuffix, plaintextName)
	return withPrivateKey(cmd, func(cmd *cobra.Command, k *key, paths []string) error {
		scheme, err := flags.schemeFor(k)
		if err != nil {
			return err
		}
		if k.kind().User() != nil {
			return errMasterKey
		}
		if flags.each != "" {
			return flags.runList(cmd, k, scheme, paths, (*cipherList).decrypt)
		}
		flags.chunks = k.chunker(mechanisms.Decrypt)
		return flags.transform(cmd, "decrypting", paths, maxCiphertext, privateFile, func(ciphertext []byte) ([]byte, error) {
			plain, err := scheme.decrypt(k, &flags, keyfile.Binary(ciphertext))
			return plain, k.explained(err)
		})
	})
}

// plaintextName never names a file that exists, since the user did not ask for it to be replaced.
func plaintextName(input string) (string, error) {
	name, found := strings.CutSuffix(input, encryptedSuffix)
	if !found {
		return "", fmt.Errorf("the name does not end in %s, so name the output with -o", encryptedSuffix)
	}
	if !absent(name) {
		return "", fmt.Errorf("%s exists; to replace it, name it with -o", name)
	}
	return name, nil
}

func isUndecryptable(err error) bool {
	code := ck.Code(err)
	return code == ck.EncryptedDataInvalid || code == ck.EncryptedDataLenRange || code == ck.AEADDecryptFailed
}

// explained words a failure to decrypt.
func (k *key) explained(err error) error {
	if isUndecryptable(err) {
		return fmt.Errorf("key %q cannot decrypt this: it is for another key, was altered or cut off, or is not a ciphertext", k.label())
	}
	return err
}

func (f *cipherFlags) transform(cmd *cobra.Command, what string, paths []string, limit int64, mode fs.FileMode, run func([]byte) ([]byte, error)) error {
	memory := semaphore.NewWeighted(cipherMemory)
	return eachFile(cmd, what, paths, &f.output, func(in *input, output string, result *fileResult) error {
		if f.chunks != nil {
			start, err := in.peek(cipherfile.ChunkSize + 1)
			if err != nil {
				return err
			} else if f.chunks.takes(start) {
				return f.chunks.deliver(cmd, in, output, mode, result)
			}
		}
		share := min(in.size, cipherMemory)
		if in.size < 0 { // a pipe may bring any amount
			share = cipherMemory
		}
		if err := memory.Acquire(context.Background(), share); err != nil {
			return err
		}
		defer memory.Release(share)
		// Left to itself, the collector would keep as much again of the files that are done.
		if share > cipherMemory/2 && len(paths) > 1 {
			debug.FreeOSMemory()
		}
		data, err := in.readAll(limit)
		if err != nil {
			return err
		}
		if data, err = run(data); err != nil {
			return err
		}
		return result.deliver(cmd, output, mode, data)
	})
}
