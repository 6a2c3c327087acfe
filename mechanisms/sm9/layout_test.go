package sm9

import (
	"testing"

	"github.com/warphsm/warphsm/gpu/gputest"
)

func TestLayoutsAreTheKernels(t *testing.T) {
	gputest.SameLayouts(t, "sm9_item.cuh", map[string]any{
		"offsetof(Params, nonce)": paramNonce, "offsetof(Params, delivery)": paramDelivery,
		"offsetof(Params, master)": paramMaster, "offsetof(Params, hid)": paramHID,
		"offsetof(Params, fixed)": paramFixed, "offsetof(Params, variant)": paramVariant,
		"offsetof(Params, per_device)": paramPerDevice, "sizeof(Params)": paramsSize,
		"GROUP": ExtractSigning.kernel.Group, "SIGNER_RUNS": signerRuns, "SIGNER_SIZE": signerSize,
	})
}
