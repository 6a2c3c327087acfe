package bench

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/client"
	"github.com/warphsm/warphsm/internal/config"
)

// A Target is a token to measure, with its user logged in. Only session objects are made on it.
type Target struct {
	*client.Session
	Name string
	// vendor is set if the library has WarpHSM's vendor interface.
	vendor bool
	// made and centre are the keys that all cells share, from when the first needs them.
	made    map[keyKind][]*pair
	centre  *centre
	cleanUp func() error
}

// Open logs in to a token of any PKCS#11 library.
func Open(path, label, pin string) (*Target, error) {
	return open(path, func(l *client.Library) (*client.Session, error) { return l.Login(label, pin) })
}

func open(path string, login func(*client.Library) (*client.Session, error)) (*Target, error) {
	library, err := client.Load(path)
	t := &Target{Name: filepath.Base(path), vendor: err == nil, made: map[keyKind][]*pair{}, cleanUp: func() error { return nil }}
	if !t.vendor {
		library, err = client.LoadStandard(path)
	}
	if err == nil {
		err = library.Call("C_Initialize", &initArgs{flags: ck.FlagOSLockingOk})
	}
	if err != nil {
		return nil, err
	}
	if t.Session, err = login(library); err != nil {
		return nil, errors.Join(err, library.Close())
	}
	return t, nil
}

// initArgs is CK_C_INITIALIZE_ARGS. Without it, a library may take the caller for one thread.
type initArgs struct {
	_     [4]uintptr
	flags ck.Flags
	_     uintptr
}

// Scratch makes a token in a temporary home, with the settings for speed of the user's own. The
// library reads its home from the environment, which therefore changes until Close.
func Scratch(path string, settings *config.Config) (*Target, error) {
	return scratch(settings, func(string) (string, error) { return path, nil })
}

// ScratchCopy is Scratch on a copy of the library, which shares nothing with others in the process.
// It is named after its back end. Close several in reverse order.
func ScratchCopy(path string, settings *config.Config) (*Target, error) {
	return scratch(settings, func(home string) (string, error) {
		library, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		copied := filepath.Join(home, string(settings.Backend))
		return copied, os.WriteFile(copied, library, 0o600)
	})
}

func scratch(settings *config.Config, library func(home string) (string, error)) (*Target, error) {
	home, err := os.MkdirTemp("", "warphsm")
	if err != nil {
		return nil, err
	}
	userHome, userServer, userBackend := os.Getenv("WARPHSM_HOME"), os.Getenv("WARPHSM_SERVER"), os.Getenv("WARPHSM_BACKEND")
	cleanUp := func() error { return errors.Join(aimAt(userHome, userServer, userBackend), os.RemoveAll(home)) }
	var t *Target
	path, err := library(home)
	if err = errors.Join(err, aimAt(home, "", ""), writeSettings(home, settings)); err == nil {
		t, err = open(path, scratchToken)
	}
	if err != nil {
		return nil, errors.Join(err, cleanUp())
	}
	t.cleanUp = cleanUp
	return t, nil
}

func aimAt(home, server, backend string) error {
	return errors.Join(os.Setenv("WARPHSM_HOME", home), os.Setenv("WARPHSM_SERVER", server), os.Setenv("WARPHSM_BACKEND", backend))
}

func writeSettings(home string, from *config.Config) error {
	settings := config.Config{Backend: from.Backend, NoncePool: from.NoncePool, GPU: from.GPU}
	if from.GPU.Program != "" {
		settings.GPU.Program = from.Path(from.GPU.Program)
	}
	text, err := toml.Marshal(settings)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(home, config.FileName), text, 0o600)
}

func scratchToken(l *client.Library) (*client.Session, error) {
	pin := rand.Text()
	if _, err := l.InitToken("scratch", pin, pin); err != nil {
		return nil, err
	}
	return l.Login("scratch", pin)
}

// Close finalises the library, and removes a scratch token.
func (t *Target) Close() error { return errors.Join(t.Library.Close(), t.cleanUp()) }

func (t *Target) has(m ck.Mechanism) bool {
	return m != 0 && t.Library.Call("C_GetMechanismInfo", t.Slot, m, new([3]uint64)) == nil
}

func (t *Target) counters() map[string]uint64 {
	if !t.vendor {
		return nil
	}
	counters, _ := t.Library.Counters()
	return counters
}
