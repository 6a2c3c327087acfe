package sm9

import (
	"github.com/warphsm/warphsm/ck"
	"github.com/warphsm/warphsm/internal/batch"
	"github.com/warphsm/warphsm/mechanisms"
	"github.com/warphsm/warphsm/mechanisms/ecbatch"
	"github.com/warphsm/warphsm/mechanisms/eckey"
	"github.com/warphsm/warphsm/mechanisms/sm2/scheme"
)

// sm2Delivery returns the operation that encrypts each user key for an SM2 public key beside its identity.
func (f *family) sm2Delivery(id uint32, name string) *mechanisms.BatchOperation {
	b := f.extraction(id, name)
	b.WrapsBy = ck.SM2Encrypt
	b.In = append(b.In, eckey.SM2.PublicField())
	b.Out = fields{{Name: "wrapped key", Width: scheme.Overhead + f.size}}
	b.Run = func(call *mechanisms.Batch) error {
		job, room := jobOf(call), min(call.Items, cipherSlice)
		keys, status := batch.Blank(room, f.size), make([]batch.Status, room)
		defer clear(keys.Data)
		for first := 0; first < job.Items; first += room {
			part := job.slice(first, min(room, job.Items-first))
			extraction := *part
			extraction.In, extraction.Out = part.In[:1], []batch.Column{keys}
			if err := f.extract.Run(&extraction, Scheduled); err != nil {
				return err
			}
			recipients := eckey.PublicKeys(&mechanisms.Batch{In: part.In})
			if err := ecbatch.EncryptSM2(status[:part.Items], part.Out[0], recipients, keys); err != nil {
				return err
			}
			for i := range part.Items {
				if part.Status[i] == batch.OK {
					part.Status[i] = status[i]
				}
				part.clearIfFailed(i)
			}
		}
		return nil
	}
	return b
}
