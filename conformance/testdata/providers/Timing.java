import io.github.warphsm.*;
import java.nio.ByteBuffer;
import java.security.*;
import java.security.spec.ECGenParameterSpec;
import java.util.*;
import java.util.concurrent.Callable;
import javax.crypto.*;
import javax.crypto.spec.*;
import org.bouncycastle.jce.provider.BouncyCastleProvider;

/** Prints nanoseconds for each item, as evp.c does, through the provider and through BouncyCastle. */
public class Timing {
    static final int BATCH = Integer.getInteger("batch"), ROUNDS = 10;
    static final long ROUND_NANOSECONDS = 10_000_000, WARM_UP_NANOSECONDS = 300_000_000;

    public static void main(String[] arguments) throws Exception {
        WarpHSM provider = new WarpHSM();
        KeyStore store = KeyStore.getInstance("WarpHSM", provider);
        store.load(null, null);
        TokenKey key = (TokenKey) store.getKey("ca", null);
        Batch batch = provider.batch("sm2-sign", BATCH).keys(key).inputs(Column.of(ByteBuffer.allocateDirect(32 * BATCH), 32));
        report("java-batch", BATCH, batch::run);
        batch.inputs(Column.of(provider.allocateShared(32 * BATCH), 32)).outputs(Column.of(provider.allocateShared(64 * BATCH), 64));
        report("java-shared", BATCH, batch::run);
        reportAll("java", provider, new KeyPair(key.getPublicKey(), (PrivateKey) key));

        Provider peer = new BouncyCastleProvider();
        KeyPairGenerator generator = KeyPairGenerator.getInstance("EC", peer);
        generator.initialize(new ECGenParameterSpec("sm2p256v1"));
        reportAll("peer", peer, generator.generateKeyPair());
    }

    static void reportAll(String name, Provider provider, KeyPair pair) throws Exception {
        byte[] message = new byte[32];
        Callable<byte[]> sign = () -> {
            Signature signer = Signature.getInstance("SM3withSM2", provider);
            signer.initSign(pair.getPrivate());
            signer.update(message);
            return signer.sign();
        };
        report(name + "-message", 1, sign);
        byte[] signature = sign.call();
        report(name + "-verify", 1, () -> {
            Signature verifier = Signature.getInstance("SM3withSM2", provider);
            verifier.initVerify(pair.getPublic());
            verifier.update(message);
            return verifier.verify(signature);
        });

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
