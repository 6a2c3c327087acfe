//go:build cuda

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warphsm/warphsm/gpu"
	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/gpu/protocol"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/scheduler"
)

// onStandIn has the CUDA worker run on testdata/driver.c. `make test-driver` builds both.
func onStandIn(t *testing.T, settings string, workers config.Workers) {
	build, err := filepath.Abs("../../build")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("LD_LIBRARY_PATH", filepath.Join(build, "stand-in"))
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	os.Unsetenv("CUDA_VISIBLE_DEVICES")
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		if !strings.HasPrefix(name, "CUDA_") && !strings.HasPrefix(name, "LD_") {
			name = "STANDIN_" + name
		}
		t.Setenv(name, value)
	}
	workers.Program = filepath.Join(build, "warphsm-gpu")
	scheduler.Configure(&config.Config{Backend: config.Auto, GPU: workers})
	t.Cleanup(scheduler.Close)
}

func TestEveryReasonComesWithItsRemedy(t *testing.T) {
	broken := t.TempDir() // the loader stops at a file that is no library, and looks for no real driver
	if err := os.WriteFile(filepath.Join(broken, "libcuda.so.1"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for settings, want := range map[string][2]string{
		"LD_LIBRARY_PATH=" + broken:      {"no NVIDIA driver", "install"},
		"VERSION=11040":                  {"driver is too old: it has CUDA 11.4", "install driver 5"},
		"INIT=34":                        {"stub", "LD_LIBRARY_PATH"},
		"INIT=100":                       {"sees no card", "--gpus"},
		"INIT=100 CONTROL=2":             {"module nvidia is not loaded", "`nvidia-smi` as root"},
		"INIT=100 CONTROL=13":            {"may not open /dev/nvidiactl", "group"},
		"INIT=100 CUDA_VISIBLE_DEVICES=": {"hides every card", "unset"},
		"INIT=101":                       {"no such card", "CUDA_VISIBLE_DEVICES"},
		"INIT=304":                       {"refused", "sandbox"},
		"INIT=802":                       {"daemon", "nvidia-fabricmanager"},
		"INIT=803":                       {"different drivers", "reboot"},
		"INIT=804":                       {"cuda-compat", "remove"},
		"INIT=805":                       {"MPS", "nvidia-cuda-mps-control"},
		"INIT=999":                       {"bad state", "reload"},
		"INIT=999 UVM=2":                 {"nvidia-uvm is not loaded", "nvidia-modprobe -u -c 0"},
		"INIT=999 UVM=13":                {"may not open /dev/nvidia-uvm", "group"},
		"INIT=2":                         {"address space", "ulimit -v"},
		"INIT=1":                         {"CUDA error 1)", "NVRM"},
		"SM=70":                          {"card is too old: it is sm_70", "sm_75 or later"},
		"CONTEXT=2":                      {"card is full", "nvidia-smi"},
		"CONTEXT=46":                     {"compute mode", "nvidia-smi -c DEFAULT"},
		"CONTEXT=102":                    {"licence", "nvidia-gridd"},
		"CONTEXT=214":                    {"memory has failed", "replace"},
		"ALLOC=2":                        {"card is full", "nvidia-smi"},
		"PIN=2":                          {"cannot pin", "limit"},
		"LOAD=200":                       {"cannot read", "upgrade the driver"},
		"LOAD=209":                       {"no kernels for this card", "make gpu"},
		"LOAD=221":                       {"compiler is missing", "libnvidia-ptxjitcompiler"},
		"LOAD=222":                       {"too old to compile", "upgrade the driver"},
		"LOAD=223":                       {"may not compile", "CUDA_DISABLE_PTX_JIT"},
	} {
		t.Run(want[0], func(t *testing.T) {
			onStandIn(t, "CARDS=1 "+settings, config.Workers{})
			report := gpu.Probe()
			if t.Log(report.Reason); len(report.Workers) > 0 || !strings.Contains(report.Reason, want[0]) || !strings.Contains(report.Reason, want[1]) {
				t.Errorf("with %s, the report is %+v", settings, report)
			}
		})
	}
}

func TestOtherCardsServe(t *testing.T) {
	for _, c := range []struct {
		settings, reason string
		workers          config.Workers
		devices          []uint
	}{
		{"", "", config.Workers{}, []uint{0, 1}},
		{"CONTEXT=2", "device 0: the card is full", config.Workers{}, []uint{1}},
		{"ALLOC=2 CARDS=3", "device 0: the card is full", config.Workers{}, []uint{1, 2}},
		{"CONTEXT=2", "device 0: the card is full", config.Workers{Workers: 1}, []uint{1}},
		{"LOAD=209", "device 0: the worker has no kernels", config.Workers{Workers: 2}, []uint{1, 1}},
		{"SM=61", "device 0: the card is too old", config.Workers{Devices: []uint{0, 1}}, []uint{1}},
		{"", "device 7: there is no such card", config.Workers{Devices: []uint{7, 1}}, []uint{1}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			onStandIn(t, c.settings, c.workers)
			report, devices := gpu.Probe(), []uint{}
			for _, w := range report.Workers {
				devices = append(devices, w.Device)
			}
			if !slices.Equal(devices, c.devices) || !strings.Contains(report.Reason, c.reason) || c.reason == "" && report.Reason != "" {
				t.Errorf("with %s, the report is %+v", c.settings, report)
			}
		})
	}
}

func TestACardWithWeakFP64MultipliesIntegers(t *testing.T) {
	t.Setenv("STANDIN_FP64_SLOWDOWN", "64")
	for index, want := range []string{"programs/rsa-integer.fatbin", "programs/rsa.fatbin"} {
		d, err := openCard(index, new(protocol.Hello))
		if err != nil {
			t.Fatal(err)
		} else if d.fileOf("rsa") != want || d.fileOf("sm2") != "programs/sm2.fatbin" {
			t.Errorf("card %d takes %s and %s", index, d.fileOf("rsa"), d.fileOf("sm2"))
		}
	}
}

func TestCompilingIsNoHang(t *testing.T) {
	onStandIn(t, "CARDS=1 COMPILE_SECONDS=5", config.Workers{Timeout: 2})
	probed := make(chan gpu.Report)
	go func() { probed <- gpu.Probe() }()
	gputest.Await(t, "word of it", func() bool { return strings.Contains(gpu.Status().Reason, "compiling") })
	if report := <-probed; len(report.Workers) != 1 || report.Reason != "" {
		t.Errorf("the report is %+v", report)
	}
}

func TestDriverThatIsStuckInALoadIsAHang(t *testing.T) {
	onStandIn(t, "CARDS=1 STUCK_SECONDS=60", config.Workers{Timeout: 1})
	if report := gpu.Probe(); len(report.Workers) > 0 || !strings.Contains(report.Reason, "did not answer") {
		t.Errorf("the report is %+v", report)
	}
}
