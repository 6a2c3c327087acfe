import io.github.warphsm.*;
import io.github.warphsm.Identity;
import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.security.*;
import java.security.spec.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.IntStream;
import javax.crypto.*;
import javax.crypto.spec.*;
import org.bouncycastle.jce.ECNamedCurveTable;
import org.bouncycastle.math.ec.ECPoint;

/** Uses many keys once each, and counts what they leave on the token. Run it with -ea, and a young generation that it cannot fill. */
public class Temporaries extends Fixture {
    /** The manual's figures: imported keys that stay on the token, and other things that may wait for the collector. */
    static final int KEPT = 1024, UNCOLLECTED = 4096;

    /** Keys and engines that stay reachable, so that no collection can help. */
    static final Collection<Object> REACHABLE = new ConcurrentLinkedQueue<>();

    interface Use {
        void run(int number) throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        KeyStore.getInstance("WarpHSM", HSM).load(null, null);
        if (Boolean.getBoolean("quota")) {
            runAll(Temporaries::quota);
        } else {
            runAll(Temporaries::imported, Temporaries::evicted, Temporaries::manyInOneBatch, Temporaries::generated, Temporaries::abandoned, Temporaries::lost);
        }
    }

    static Object member(Object owner, String name) throws Exception {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(owner);
    }

    static Object token() throws Exception {
        return member(member(HSM, "keys"), "token");
    }

    /** Returns the handles of the token's objects. The JCA has no call that finds those of a session. */
    static long[] objects() throws Exception {
        Object template = Array.newInstance(Class.forName("io.github.warphsm.Attribute"), 0);
        Method find = token().getClass().getDeclaredMethod("find", template.getClass());
        find.setAccessible(true);
        return (long[]) find.invoke(token(), template);
    }

    /** Runs a use for each number, on four threads. */
    static void repeat(int times, Use use) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        List<Future<Object>> results = pool.invokeAll(IntStream.range(0, times).<Callable<Object>>mapToObj(number -> () -> {
            use.run(number);
            return null;
        }).toList());
        pool.shutdown();
        for (Future<Object> result : results) {
            result.get();
        }
    }

    static void leavesAtMost(int most, String what, int times, Use use) throws Exception {
        repeat(times, use);
        assert objects().length <= most : what + " left " + objects().length + " objects";
    }

    static <T> T reachable(T thing) {
        REACHABLE.add(thing);
        return thing;
    }

    static SecretKey secret(int number) {
        return reachable(new SecretKeySpec(ByteBuffer.allocate(16).putInt(number).array(), "SM4"));
    }

    static Cipher ctr(Provider provider, Key key) throws Exception {
        return cipher("SM4/CTR/NoPadding", provider, Cipher.ENCRYPT_MODE, key, new IvParameterSpec(new byte[16]));
    }

    static void encrypt(int number) throws Exception {
        assert Arrays.equals(reachable(ctr(HSM, secret(number))).doFinal(new byte[20]), ctr(BC, secret(number)).doFinal(new byte[20])) : number;
    }

    /** The SM2 key pairs whose private values are 1, 2, 3 and so on. */
    static final List<KeyPair> PAIRS = pairs(KEPT + 200);

    static List<KeyPair> pairs(int count) {
        try {
            var curve = ECNamedCurveTable.getParameterSpec("sm2p256v1");
            KeyFactory factory = KeyFactory.getInstance("EC", BC);
            List<KeyPair> pairs = new ArrayList<>();
            for (ECPoint point = curve.getG(); pairs.size() < count; point = point.add(curve.getG())) {
                pairs.add(new KeyPair(factory.generatePublic(new org.bouncycastle.jce.spec.ECPublicKeySpec(point, curve)),
                        factory.generatePrivate(new org.bouncycastle.jce.spec.ECPrivateKeySpec(java.math.BigInteger.valueOf(pairs.size() + 1), curve))));
            }
            return pairs;
        } catch (GeneralSecurityException e) {
            throw new AssertionError(e);
        }
    }

    static void imported() throws Exception {
        leavesAtMost(KEPT, "secret keys", KEPT + 200, Temporaries::encrypt);
        leavesAtMost(KEPT, "ciphers that were never used", 200, number -> reachable(ctr(HSM, secret(-1 - number))));
        leavesAtMost(KEPT, "private and public keys", PAIRS.size(), number -> {
            Batch batch = reachable(HSM.batch("sm2-sm3-sign", 1)).keys(PAIRS.get(number).getPrivate()).inputs(Column.of(new byte[1]));
            Signature verifier = reachable(Signature.getInstance("SM3withSM2inP1363Format", HSM));
            assert batch.run() && verifies(verifier, PAIRS.get(number).getPublic(), new byte[1], batch.output(0).get(0)) : number;
        });

        encrypt(7);
        long[] before = objects();
        encrypt(7);
        ctr(new WarpHSM(), secret(7)).doFinal();
        assert Arrays.equals(sorted(objects()), sorted(before)) : "an equal key was imported again";
    }

    static long[] sorted(long[] handles) {
        return Arrays.stream(handles).sorted().toArray();
    }

    /** An engine goes on with its key, however many others have come since its init. */
    static void evicted() throws Exception {
        Cipher idle = ctr(HSM, secret(-1)), busy = ctr(HSM, secret(-2)), gcm = Cipher.getInstance("SM4/GCM/NoPadding", HSM);
        byte[] head = busy.update(new byte[5]);
        GCMParameterSpec nonce = new GCMParameterSpec(128, new byte[12]);
        gcm.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "SM4"), nonce);
        gcm.doFinal();
        Batch batch = HSM.batch("sm2-sm3-sign", 1).keys(PAIRS.get(0).getPrivate()).inputs(Column.of(new byte[1]));
        repeat(KEPT, number -> ctr(HSM, secret(10_000 + number)));
        System.gc();

        assert Arrays.equals(idle.doFinal(new byte[9]), ctr(BC, secret(-1)).doFinal(new byte[9]));
        assert ByteBuffer.allocate(9).put(head).put(busy.doFinal(new byte[4])).flip().equals(ByteBuffer.wrap(ctr(BC, secret(-2)).doFinal(new byte[9])));
        assert batch.run();
        refused(InvalidAlgorithmParameterException.class, () -> gcm.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "SM4"), nonce));
        assert objects().length <= KEPT;
    }

    static void manyInOneBatch() throws Exception {
        int items = PAIRS.size();
        Batch batch = HSM.batch("sm2-sm3-sign", items).keys(PAIRS.stream().map(KeyPair::getPrivate).toArray(Key[]::new))
                .keyIndex(IntStream.range(0, items).toArray()).inputs(Column.shared(new byte[1]));
        long[] before = objects();
        assert batch.run() && Arrays.equals(sorted(objects()), sorted(before)) : "a run imported its keys again";
        batch.keys();
        assert objects().length <= KEPT;
    }

    static void generated() throws Exception {
        KeyPair kept = KeyPairGenerator.getInstance("SM2", HSM).generateKeyPair();
        PrivateKey master = KeyPairGenerator.getInstance("SM9-Sign", HSM).generateKeyPair().getPrivate();
        int most = allowance();
        leavesAtMost(most, "generated keys", most + 100, number -> {
            switch (number % 20) {
                case 0 -> KeyPairGenerator.getInstance("SM2", HSM).generateKeyPair();
                case 1 -> SM9.extract(master, new Identity("alice"));
                default -> KeyGenerator.getInstance("SM4", HSM).generateKey();
            }
        });
        assert ((TokenKey) kept.getPrivate()).getPublicKey().equals(kept.getPublic());
    }

    /** Returns how many objects the token may have before a collection is due. A large live heap raises that. */
    static int allowance() {
        REACHABLE.clear();
        System.gc();
        long liveHeap = Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
        return KEPT + 50 + (int) Math.max(UNCOLLECTED, liveHeap / 4096 + 1000);
    }

    /** A cipher that is dropped in the middle of a message keeps a session and its key, until such sessions pile up. */
    static void abandoned() throws Exception {
        int most = allowance();
        repeat(KEPT + 100, number -> ctr(HSM, secret(20_000 + number)).update(new byte[1]));
        SecretKey one = secret(0);
        leavesAtMost(KEPT, "abandoned messages", most, number -> ctr(HSM, one).update(new byte[1]));
    }

    /** Session objects can vanish, as they do at another provider's logout. */
    static void lost() throws Exception {
        Cipher cipher = ctr(HSM, secret(1));
        byte[] expected = cipher.doFinal(new byte[3]);
        Method destroy = token().getClass().getDeclaredMethod("destroy", long.class);
        destroy.setAccessible(true);
        synchronized (token()) {
            for (long object : objects()) {
                destroy.invoke(token(), object);
            }
        }
        assert Arrays.equals(cipher.doFinal(new byte[3]), expected);
        encrypt(1);
    }

    /** The server has room for fewer keys than are used here, and for fewer than would start a collection. */
    static void quota() throws Exception {
        repeat(3000, Temporaries::encrypt);
        repeat(2000, number -> KeyGenerator.getInstance("SM4", HSM).generateKey());
    }
}
