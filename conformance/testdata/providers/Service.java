import java.security.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/**
 * A signing service on SunPKCS11, whose threads share one RSA-2048 key. It prints its signatures a
 * second, and its slowest call in milliseconds.
 */
public class Service {
    static final int THREADS = 200;
    static final long WARM_UP_MILLISECONDS = 1000, MILLISECONDS = 2000;
    static final LongAdder signatures = new LongAdder();
    static final LongAccumulator slowest = new LongAccumulator(Math::max, 0);
    static volatile boolean stop;

    public static void main(String[] arguments) throws Exception {
        Provider provider = Security.getProvider("SunPKCS11").configure("--name = token\nslotListIndex = 0\nlibrary = " + System.getProperty("library"));
        KeyStore.getInstance("PKCS11", provider).load(null, System.getenv("WARPHSM_PIN").toCharArray());
        KeyPairGenerator generator = KeyPairGenerator.getInstance("RSA", provider);
        generator.initialize(2048);
        KeyPair pair = generator.generateKeyPair();

        ExecutorService pool = Executors.newFixedThreadPool(THREADS);
        CountDownLatch begin = new CountDownLatch(1);
        List<Future<Boolean>> valid = new ArrayList<>();
        for (int i = 0; i < THREADS; i++) {
            valid.add(pool.submit(() -> {
                begin.await();
                return serve(provider, pair);
            }));
        }
        pool.shutdown();
        begin.countDown();
        Thread.sleep(WARM_UP_MILLISECONDS);
        slowest.reset();
        long before = signatures.sum(), start = System.nanoTime();
        Thread.sleep(MILLISECONDS);
        double rate = (signatures.sum() - before) * 1e9 / (System.nanoTime() - start);
        stop = true;
        for (Future<Boolean> each : valid) {
            if (!each.get()) {
                throw new SignatureException("the JDK refuses a signature");
            }
        }
        System.out.printf(Locale.ROOT, "%.0f %.0f%n", rate, slowest.get() / 1e6);
    }

    /** Signs requests until the end, and has the JDK's own code verify the last. */
    static boolean serve(Provider provider, KeyPair pair) throws GeneralSecurityException {
        byte[] request = new byte[256], signature;
        do {
            ThreadLocalRandom.current().nextBytes(request);
            long start = System.nanoTime();
            Signature signer = Signature.getInstance("SHA256withRSA", provider);
            signer.initSign(pair.getPrivate());
            signer.update(request);
            signature = signer.sign();
            slowest.accumulate(System.nanoTime() - start);
            signatures.increment();
        } while (!stop);
        Signature verifier = Signature.getInstance("SHA256withRSA", "SunRsaSign");
        verifier.initVerify(pair.getPublic());
        verifier.update(request);
        return verifier.verify(signature);
    }
}
