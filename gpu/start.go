package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/logging"
)

// start has missing workers started, unless it is too soon. It returns a channel that is closed
// when the attempt ends, or nil.
func (p *Pool) start() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.starting == nil && !p.closed && len(p.live()) < p.wantedWorkers() && time.Now().After(p.retryAt) {
		p.starting = make(chan struct{})
		go p.startAll()
	}
	return p.starting
}

func (p *Pool) startAll() {
	err := Guarded(p.startMissing)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && !p.closed {
		p.backOff(err)
		p.absent.Store(len(p.live()) == 0)
		time.AfterFunc(p.pause, func() { p.absent.Store(false) })
	}
	close(p.starting)
	p.starting, p.newest = nil, nil
}

// startMissing tries the other devices when one fails, and returns the causes of all failures.
func (p *Pool) startMissing() error {
	path, err := p.program()
	if err != nil {
		return err
	}
	var failed []uint
	var causes []string
	for device, more := p.missing(nil); more; device, more = p.missing(failed) {
		if err := p.startOne(path, device); err != nil {
			failed, causes = append(failed, device), append(causes, err.Error())
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return errors.New(strings.Join(slices.Compact(causes), "; "))
}

// devices lists those to use. The first worker says how many there are, even if it cannot use its own.
func (p *Pool) devices() []uint {
	devices := slices.Clone(p.settings.Devices)
	if len(devices) == 0 {
		for device := range max(1, p.present) {
			devices = append(devices, device)
		}
	}
	return devices
}

func (p *Pool) wantedWorkers() int {
	return cmp.Or(int(p.settings.Workers), len(p.settings.Devices), int(p.present), 1)
}

// missing returns the device of a worker that should run and does not.
func (p *Pool) missing(failed []uint) (device uint, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	devices := slices.DeleteFunc(p.devices(), func(device uint) bool { return slices.Contains(failed, device) })
	if p.closed || len(devices) == 0 || len(p.live()) >= p.wantedWorkers() {
		return 0, false
	}
	var plan []uint
	for i := range cmp.Or(int(p.settings.Workers), len(devices)) {
		plan = append(plan, devices[i%len(devices)])
	}
	for _, w := range p.live() {
		if i := slices.Index(plan, w.device); i >= 0 {
			plan = slices.Delete(plan, i, i+1)
		}
	}
	if len(plan) == 0 {
		return 0, false
	}
	return plan[0], true
}

func (p *Pool) startOne(path string, device uint) error {
	process, err := startProcess(path, device, time.Duration(cmp.Or(p.settings.Timeout, 10))*time.Second)
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.present, p.newest = uint(process.hello.Devices), process
	p.mu.Unlock()
	w, err := newWorker(process, device, p.settings.Tables)
	if err != nil {
		process.stop(err)
		return fmt.Errorf("device %d: %w", device, err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	go p.watch(w)
	if p.closed {
		w.stop(errClosed)
		return errClosed
	}
	p.hasRun = true
	p.workers.Store(new(append(slices.Clone(p.live()), w)))
	p.absent.Store(false)
	logging.Info("a GPU worker started", "device", device, "worker", w.command.Process.Pid)
	return nil
}

func (p *Pool) program() (string, error) {
	if p.settings.Program != "" {
		return p.settings.Program, nil
	}
	return InstalledProgram()
}

// InstalledProgram finds the worker beside the library or command, and never on PATH.
func InstalledProgram() (string, error) {
	self, err := config.Program()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	for _, folder := range []string{".", "../libexec/warphsm", "../lib/warphsm"} {
		path := filepath.Join(filepath.Dir(self), folder, "warphsm-gpu")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no warphsm-gpu beside %s (make gpu builds it)", self)
}
