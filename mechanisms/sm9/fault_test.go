package sm9

import (
	"bytes"
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
	"github.com/warphsm/warphsm/mechanisms/sm9/sm9test"
	"github.com/warphsm/warphsm/scheduler"
)

// With one nonce, the results of all operations but the first step of an exchange can be compared.
func TestSampleShowsAWrongTable(t *testing.T) {
	w := newWorld(t, 0, OnThisThread)
	w.eager = true
	for _, c := range w.everyOperation(3) {
		t.Run(c.op.kernel.Name, func(t *testing.T) {
			gputest.Faulty(t, "sm9/"+c.op.launch(c.job).Kernel.Name+" gave a result that differs", "sm9")
			if c.op != ExchangeStart {
				c.job.nonce = number("0123")
			}
			results := func() (all []byte) {
				for _, column := range c.job.Out {
					all = append(all, column.Data...)
				}
				return append(all, c.job.Status...)
			}
			w.check(OnThisThread(c.op, c.job))
			want, launch := results(), c.op.launch(c.job)
			last := len(launch.Tables) - 1
			launch.Tables[last] = gputest.Misfilled(launch.Tables[last])
			if w.check(scheduler.Run(launch)); c.op != ExchangeStart && !bytes.Equal(results(), want) {
				t.Errorf("the results are %x, not %x", results(), want)
			}
		})
	}
}

// The card is made to leave out the step from the root to the device's secret.
func TestSampleShowsAWrongDelivery(t *testing.T) {
	w := newWorld(t, 0, OnThisThread)
	transport, identity := w.bytes(16), []byte("Alice")
	gputest.Faulty(t, "sm9/extract_g1 gave a result that differs", "sm9")
	job := w.job(only(w.signMaster), row(identity)).widths(DeliveryOverhead + SigningKeySize)
	job.Delivery = DeviceDelivery(transport)
	launch := ExtractSigning.launch(job)
	launch.Params[paramPerDevice] = 0
	w.check(scheduler.Run(launch))
	wrapped := job.Out[0].At(0)
	w.same("delivered key", 0, wrapped, sm9test.Wrap(w.gmsmSigner(identity).Bytes(), sm9test.DeviceSecret(transport, identity), wrapped, identity))
}
