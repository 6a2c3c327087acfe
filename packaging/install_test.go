package packaging

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/conformance/harness"
)

var clone = flag.Bool("clone", false, "also build and install a fresh clone, which takes minutes")

// mainJob signs a batch through the command and one message through the library, in the default home.
const mainJob = `
test "$(id -u)" != 0
warphsm init demo
warphsm keygen signer --key-id 01
warphsm pubkey signer -o signer.pub
head -c 320000 /dev/urandom > digests
warphsm sign signer digests --each digest
warphsm verify signer digests --each digest
head -c 32 digests > first
pkcs11-tool --module "$PREFIX/lib/libwarphsm.so" --pin env:WARPHSM_PIN --sign -m 0x80008104 --id 01 -i first -o first.sig
openssl pkeyutl -verify -pubin -inkey signer.pub -in first -sigfile first.sig
openssl pkey -provider-path "$MODULES" -provider warphsm -provider default -passin env:WARPHSM_PIN \
	-in 'pkcs11:object=signer;type=private' -pubout | cmp - signer.pub
test -e "$HOME/.local/share/warphsm/tokens"
`

// runMainJob runs with nothing of this environment, and as nobody if this user is root.
func runMainJob(h *harness.Home, prefix, modules string) {
	h.T.Helper()
	h.Work = h.SocketFolder()
	command := []string{
		"env", "--ignore-environment", "HOME=" + h.Work, "PATH=" + prefix + "/bin:/usr/bin:/bin", "PREFIX=" + prefix, "MODULES=" + modules,
		"WARPHSM_PIN=" + harness.PIN, "WARPHSM_SO_PIN=" + harness.SOPIN, "bash", "-euxo", "pipefail", "-c", mainJob,
	}
	if os.Getuid() == 0 {
		h.Check(os.Chown(h.Work, 65534, 65534))
		command = append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, command...)
	}
	h.Run(command[0], command[1:]...)
}

// pack runs a script of this folder, and returns the package that it made.
func pack(h *harness.Home, script string) string {
	return h.Printed(harness.Repository("packaging/"+script), h.Work)
}

func TestDeb(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	deb, root := pack(h, "deb"), h.SocketFolder()
	if depends := h.Run("dpkg-deb", "--field", deb, "Depends"); !strings.HasPrefix(depends, "libc6 (>= 2.") {
		t.Errorf("the package depends on %s", depends)
	}
	h.Run("dpkg-deb", "--extract", deb, root)
	if module := h.Run("cat", root+"/usr/share/p11-kit/modules/warphsm.module"); module != "module: /usr/lib/libwarphsm-lazy.so\n" {
		t.Errorf("p11-kit is told %q", module)
	}
	h.Run("sh", "-c", `ls -L "$0"/usr/lib/*/ossl-modules/warphsm.so "$0"/usr/share/java/warphsm.jar "$0"/lib/systemd/system/warphsm.service \
		"$0"/usr/lib/libwarphsm-client.so "$0"/usr/lib/libwarphsm-sdf.so "$0"/usr/include/warphsm-sdf.h`, root)
	runMainJob(h, root+"/usr", root+"/usr/lib/ossl-modules")
}

func TestTarball(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	prefix := filepath.Join(h.SocketFolder(), "with space")
	h.Check(os.Mkdir(prefix, 0o755))
	h.Run("tar", "--extract", "--strip-components=1", "--file", pack(h, "tarball"), "--directory", prefix)
	runMainJob(h, prefix, prefix+"/lib/ossl-modules")
}

func TestClone(t *testing.T) {
	if !*clone {
		t.Skip("run with -clone")
	}
	h := harness.Empty(t)
	prefix := h.SocketFolder()
	h.Run("git", "clone", "file://"+harness.Repository("."), "checkout")
	h.Run("make", "--directory", "checkout", "install", "PREFIX="+prefix)
	h.Check(os.RemoveAll(h.Path("checkout")))
	runMainJob(h, prefix, prefix+"/lib/ossl-modules")
}

func TestUninstallLeavesOnlyOthersFiles(t *testing.T) {
	t.Parallel()
	h := harness.Empty(t)
	runMake(h, "install", "PREFIX=/opt/a&b", "DESTDIR="+h.Work)
	if module := string(h.Read("opt/a&b/share/p11-kit/modules/warphsm.module")); module != "module: /opt/a&b/lib/libwarphsm-lazy.so\n" {
		t.Errorf("p11-kit is told %q", module)
	}
	// A home of XDG_DATA_HOME lies here when the prefix is ~/.local.
	token := h.Write("opt/a&b/share/warphsm/tokens/0.db", nil)
	runMake(h, "uninstall", "PREFIX=/opt/a&b", "DESTDIR="+h.Work)
	if left := h.Run("find", h.Work, "!", "-type", "d"); left != token+"\n" {
		t.Errorf("these files are left: %q", left)
	}
}
