import io.github.warphsm.Batch;
import io.github.warphsm.Column;
import java.security.InvalidKeyException;
import java.util.Arrays;

/** Runs batches under the ML-DSA-44 pairs "a" and "b", and the ML-KEM-768 pair "kem". Run it with -ea. */
public class Lattices extends Fixture {
    public static void main(String[] arguments) throws Exception {
        Column messages = Column.of(new byte[0], new byte[70]);
        Batch sign = HSM.batch("ml-dsa-44-sign", 2).privateKeys("a", "b").keyIndex(0, 1).inputs(messages);
        assert sign.run();
        Batch verify = HSM.batch("ml-dsa-44-verify", 2).publicKeys("b").inputs(messages, sign.output(0));
        assert !verify.run() && verify.status(0) == Batch.Status.REJECTED && verify.status(1) == Batch.Status.OK;

        Batch send = HSM.batch("ml-kem-768-encapsulate", 2).publicKeys("kem");
        assert send.run();
        Batch receive = HSM.batch("ml-kem-768-decapsulate", 2).privateKeys("kem").inputs(send.output(0));
        assert receive.run() && Arrays.equals(receive.output(0).get(1), send.output(1).get(1));
        assert !Arrays.equals(receive.output(0).get(0), send.output(1).get(1));
        runAll(() -> refused(InvalidKeyException.class, () -> receive.privateKeys("absent")));
    }
}
