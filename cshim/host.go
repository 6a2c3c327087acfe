package main

import "C"

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/cshim/calls"
	"github.com/warphsm/warphsm/internal/config"
	"github.com/warphsm/warphsm/internal/logging"
	"github.com/warphsm/warphsm/module"
	"github.com/warphsm/warphsm/scheduler"
)

// host is the process that has loaded the library.
var host = calls.Caller{Application: &calls.Application{Open: open, Closed: closed}}

func open() (*module.Module, error) {
	scheduler.ServeHostThreads()
	settings, err := loadSettings()
	if err != nil {
		return nil, ck.GeneralError.Errorf("%w", err)
	}
	return module.Open(settings)
}

// loadSettings starts the log twice, so that WARPHSM_LOG can show a mistake in the settings file.
func loadSettings() (*config.Config, error) {
	if err := logging.To(config.Getenv("WARPHSM_LOG")); err != nil {
		return nil, err
	}
	settings, err := config.LoadClient()
	if err != nil {
		return nil, err
	}
	remember("WARPHSM_LOG", settings.Log.File)
	return settings, logging.Start(settings)
}

func closed(err error) {
	if err != nil {
		logging.Warn("C_Finalize", "cause", err)
	}
	logging.Stop()
}

// answer turns a function's error into its return code, and logs the cause.
func answer(function string, err error) C.ulong {
	if err == nil {
		return 0
	}
	code := ck.Code(err)
	if logging.Enabled() && !calls.IsProbe(function, err) {
		logging.Error(function, "code", code, "cause", ck.Cause(err))
	}
	return C.ulong(code)
}
