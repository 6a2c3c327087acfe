package calls

// #include "cryptoki.h"
import "C"

import (
	"fmt"
	"strings"

	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/module"
	"github.com/warphsm/warphsm/token"
)

// Every slot holds a token, so it makes no difference whether the caller asks only for those.
func getSlotList(m *module.Module, _ bool, slots output[uint64]) error {
	return slots.deliver(m.SlotIDs(slots.address == 0))
}

func getSlotInfo(m *module.Module, id uint64, info *C.CK_SLOT_INFO) error {
	flags := ck.FlagTokenPresent
	if _, err := m.Slot(id); ck.Code(err) == ck.TokenNotPresent {
		flags = ck.FlagRemovableDevice // which a slot without a token must have
	} else if err != nil {
		return err
	}
	*info = C.CK_SLOT_INFO{flags: C.ulong(flags), hardwareVersion: version, firmwareVersion: version}
	pad(info.slotDescription[:], fmt.Sprintf("WarpHSM slot %d", id))
	pad(info.manufacturerID[:], manufacturer)
	return nil
}

func getTokenInfo(slot *module.Slot, info *C.CK_TOKEN_INFO) error {
	about, err := slot.Token.Info()
	if err != nil {
		return err
	}
	const unavailable = C.ulong(ck.Unavailable)
	sessions, readWrite := slot.SessionCounts()
	*info = C.CK_TOKEN_INFO{
		flags:             C.ulong(about.Flags | ck.FlagDualCryptoOperations),
		ulMaxSessionCount: module.MaxSessions, ulSessionCount: C.ulong(sessions),
		ulMaxRwSessionCount: module.MaxSessions, ulRwSessionCount: C.ulong(readWrite),
		ulMinPinLen: token.MinPINLength, ulMaxPinLen: token.MaxPINLength,
		ulTotalPublicMemory: unavailable, ulFreePublicMemory: unavailable,
		ulTotalPrivateMemory: unavailable, ulFreePrivateMemory: unavailable,
		hardwareVersion: version, firmwareVersion: version,
	}
	pad(info.label[:], about.Label)
	pad(info.manufacturerID[:], manufacturer)
	pad(info.model[:], "WarpHSM")
	pad(info.serialNumber[:], about.Serial)
	pad(info.utcTime[:], "")
	return nil
}

func getMechanismList(slot *module.Slot, list output[uint64]) error {
	return list.deliver(slot.Mechanisms(), nil)
}

func getMechanismInfo(slot *module.Slot, mechanism uint64, info *C.CK_MECHANISM_INFO) error {
	about, err := slot.MechanismInfo(ck.Mechanism(mechanism))
	if err == nil {
		*info = C.CK_MECHANISM_INFO{C.ulong(about.MinKeySize), C.ulong(about.MaxKeySize), C.ulong(about.Flags)}
	}
	return err
}

// The label should be 32 bytes padded with blanks, but some clients pass a C string.
func initToken(slot *module.Slot, pin []byte, label cText) error {
	return slot.InitToken(pin, strings.TrimRight(label.upTo(token.MaxLabelLength), " "))
}

func waitForSlotEvent(m *module.Module, flags uint64, _ *uint64, reserved uint64) error {
	if reserved != 0 {
		return ck.ArgumentsBad.Errorf("pReserved must be NULL")
	}
	return m.WaitForSlotEvent(ck.Flags(flags))
}
