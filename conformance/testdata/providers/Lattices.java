import io.github.warphsm.Batch;
import io.github.warphsm.Column;
import io.github.warphsm.WarpHSM;
import java.security.InvalidKeyException;
import java.util.Arrays;

/** Runs batches under the ML-DSA-44 pairs "a" and "b", and the ML-KEM-768 pair "kem". Run it with -ea. */
public class Lattices {
    public static void main(String[] arguments) throws Exception {
        WarpHSM hsm = new WarpHSM();
        Column messages = Column.of(new byte[0], new byte[70]);
        Batch sign = hsm.batch("ml-dsa-44-sign", 2).privateKeys("a", "b").keyIndex(0, 1).inputs(messages);
        assert sign.run();
        Batch verify = hsm.batch("ml-dsa-44-verify", 2).publicKeys("b").inputs(messages, sign.output(0));
        assert !verify.run() && verify.status(0) == Batch.Status.REJECTED && verify.status(1) == Batch.Status.OK;

        Batch send = hsm.batch("ml-kem-768-encapsulate", 2).publicKeys("kem");
        assert send.run();
        Batch receive = hsm.batch("ml-kem-768-decapsulate", 2).privateKeys("kem").inputs(send.output(0));
        assert receive.run() && Arrays.equals(receive.output(0).get(1), send.output(1).get(1));
        assert !Arrays.equals(receive.output(0).get(0), send.output(1).get(1));
        try {
            receive.privateKeys("absent");
        } catch (InvalidKeyException e) {
            System.out.println(Lattices.class.desiredAssertionStatus() ? "all checks passed" : "assertions are off");
        }
    }
}
