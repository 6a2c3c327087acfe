package main

import (
	"os"
	"syscall"
	"testing"
)

func TestAReservationGivesBackWhatIsNotWritten(t *testing.T) {
	file, err := os.CreateTemp("/dev/shm", "warphsm")
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	expect := func(size, least, most int64) {
		t.Helper()
		info, err := file.Stat()
		if err != nil {
			t.Fatal(err)
		}
		if taken := 512 * info.Sys().(*syscall.Stat_t).Blocks; info.Size() != size || taken < least || taken > most {
			t.Errorf("the file has %d bytes, and takes %d", info.Size(), taken)
		}
	}
	var room reservation
	room.reserve(file, 5*reserveStep/2)
	room.running.Wait()
	if _, err := file.WriteString("a line\n"); err != nil {
		t.Fatal(err)
	}
	expect(7, 2*reserveStep, 2*reserveStep)
	if err := room.end(); err != nil {
		t.Fatal(err)
	}
	expect(7, 7, reserveStep/2)
}
