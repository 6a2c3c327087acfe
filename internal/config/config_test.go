package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, file, backend string) (*Config, error) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("WARPHSM_HOME", home)
	t.Setenv("WARPHSM_BACKEND", backend)
	if err := os.WriteFile(filepath.Join(home, FileName), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestTheEnvironmentOverridesAFileSavedOnWindows(t *testing.T) {
	c, err := load(t, "\uFEFFbackend = 'gpu'\r\n\r\n[gpu]\r\ndevices = [1]\r\n", "cpu")
	if err != nil || c.Backend != CPU || len(c.GPU.Devices) != 1 {
		t.Fatalf("got %+v, %v", c, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"\nbakend = 'cpu'":   "line 2",
		"backend = 'tpu'":    `"tpu"`,
		"nonce_pool = -1":    "line 1",
		"[log]\nfile = oops": "line 2",
	} {
		if _, err := load(t, file, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a mention of %s", file, err, want)
		}
	}
}

func TestTheHomeNeedNotExist(t *testing.T) {
	t.Setenv("WARPHSM_HOME", "")
	t.Setenv("WARPHSM_BACKEND", "")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	c, err := Load()
	if err != nil || c.Backend != Auto || filepath.Base(c.Home) != "warphsm" {
		t.Fatalf("got %+v, %v", c, err)
	}
}
