import io.github.warphsm.*;
import java.nio.ByteBuffer;
import java.security.*;
import java.util.*;
import java.util.concurrent.Callable;
import javax.crypto.*;
import javax.crypto.spec.*;

/** Prints nanoseconds for each item, as evp.c does, through the provider and through BouncyCastle. */
public class Timing extends Fixture {
    static final int BATCH = Integer.getInteger("batch"), ROUNDS = 10;
    static final long ROUND_NANOSECONDS = 10_000_000, WARM_UP_NANOSECONDS = 300_000_000;

    public static void main(String[] arguments) throws Exception {
        KeyStore store = KeyStore.getInstance("WarpHSM", HSM);
        store.load(null, null);
        TokenKey key = (TokenKey) store.getKey("ca", null);
        Batch batch = HSM.batch("sm2-sign", BATCH).keys(key).inputs(Column.of(ByteBuffer.allocateDirect(32 * BATCH), 32));
        report("java-batch", BATCH, batch::run);
        batch.inputs(Column.of(HSM.allocateShared(32 * BATCH), 32)).outputs(Column.of(HSM.allocateShared(64 * BATCH), 64));
        report("java-shared", BATCH, batch::run);
        reportAll("java", HSM, new KeyPair(key.getPublicKey(), (PrivateKey) key));
        reportAll("peer", BC, pair("EC", BC, CURVE));
    }

    static void reportAll(String name, Provider provider, KeyPair pair) throws Exception {
        byte[] message = new byte[32];
        Callable<byte[]> sign = () -> sign(signature("SM3withSM2", provider, null), pair.getPrivate(), message);
        report(name + "-message", 1, sign);
        byte[] signature = sign.call();
        report(name + "-verify", 1, () -> verifies(signature("SM3withSM2", provider, null), pair.getPublic(), message, signature));

        MessageDigest digest = MessageDigest.getInstance("SM3", provider);
        Cipher cipher = Cipher.getInstance("SM4/GCM/NoPadding", provider);
        SecretKey secret = new SecretKeySpec(new byte[16], "SM4");
        ByteBuffer nonce = ByteBuffer.allocate(12);
        for (byte[] data : List.of(new byte[64], new byte[1 << 20])) {
            report(name + "-sm3/" + data.length, 1, () -> digest.digest(data));
            report(name + "-gcm/" + data.length, 1, () -> {
                cipher.init(Cipher.ENCRYPT_MODE, secret, new GCMParameterSpec(128, nonce.putLong(0, nonce.getLong(0) + 1).array()));
                return cipher.doFinal(data);
            });
            for (String algorithm : List.of("HmacSM3", "SM4-CMAC")) {
                Mac mac = Mac.getInstance(algorithm, provider);
                mac.init(secret);
                report(name + "-" + algorithm + "/" + data.length, 1, () -> mac.doFinal(data));
            }
            for (String mode : List.of("ECB/PKCS5Padding", "CFB/NoPadding", "OFB/NoPadding", "CCM/NoPadding")) {
                Cipher other = Cipher.getInstance("SM4/" + mode, provider);
                report(name + "-" + mode.substring(0, 3) + "/" + data.length, 1, () -> {
                    byte[] iv = Arrays.copyOf(nonce.putLong(0, nonce.getLong(0) + 1).array(), mode.startsWith("CCM") ? 12 : 16);
                    other.init(Cipher.ENCRYPT_MODE, secret, mode.startsWith("ECB") ? null : new IvParameterSpec(iv));
                    return other.doFinal(data);
                });
            }
        }
    }

    static void report(String way, int items, Callable<?> work) throws Exception {
        time(work, WARM_UP_NANOSECONDS);
        for (int round = 0; round < ROUNDS; round++) {
            System.out.println(way + " " + time(work, ROUND_NANOSECONDS) / items);
        }
    }

    static double time(Callable<?> work, long atLeast) throws Exception {
        long start = System.nanoTime(), calls = 0;
        for (; System.nanoTime() - start < atLeast; calls++) {
            work.call();
        }
        return (System.nanoTime() - start) / (double) calls;
    }
}
