import io.github.warphsm.*;
import io.github.warphsm.Identity;
import java.security.*;
import java.security.spec.*;
import java.util.*;
import javax.crypto.*;
import javax.crypto.spec.*;
import org.bouncycastle.crypto.agreement.SM2KeyExchange;
import org.bouncycastle.crypto.engines.*;
import org.bouncycastle.crypto.macs.CBCBlockCipherMac;
import org.bouncycastle.crypto.params.*;
import org.bouncycastle.jcajce.provider.asymmetric.util.ECUtil;
import org.bouncycastle.jcajce.spec.SM2ParameterSpec;

/** Types what a user of BouncyCastle does, with both providers. Run it with -ea. */
public class Names extends Fixture {
    static final int[] SIZES = {0, 1, 16, 33, 70_000};

    public static void main(String[] arguments) throws Exception {
        runAll(Names::ciphers, Names::macs, Names::signatures, Names::agreement, Names::programsKeys, Names::tokensKeys, Names::firstProvider);
    }

    static SecretKey secret(String name, Purpose purpose) throws Exception {
        KeyGenerator generator = KeyGenerator.getInstance(name, HSM);
        generator.init(purpose);
        return generator.generateKey();
    }

    static byte[] mac(String name, Provider provider, Key key, byte[] message) throws Exception {
        Mac mac = Mac.getInstance(name, provider);
        mac.init(key);
        return mac.doFinal(message);
    }

    /** Requires that two keys have one value. BouncyCastle uses the second if it can. */
    static void same(Key ours, Key other) throws Exception {
        String name = ours.getAlgorithm().equals("SM4") ? "SM4-CMAC" : "HmacSM3";
        assert Arrays.equals(mac(name, HSM, ours, new byte[1]), mac(name, other instanceof TokenKey ? HSM : BC, other, new byte[1]));
    }

    record Mode(String name, AlgorithmParameterSpec spec) {}

    static List<Mode> modes() {
        var iv = new IvParameterSpec(random(16));
        var nonce = new IvParameterSpec(random(12));
        return List.of(new Mode("SM4", null), new Mode("SM4/ECB/PKCS5Padding", null), new Mode("sm4/ecb/pkcs7padding", null),
                new Mode("SM4/CBC/PKCS7Padding", iv), new Mode("SM4/SIC/NoPadding", iv), new Mode("SM4/CFB/NoPadding", iv), new Mode("SM4/CFB128/NoPadding", iv),
                new Mode("SM4/OFB/NoPadding", iv), new Mode("SM4/GCM/NoPadding", iv), new Mode("SM4/GCM/NoPadding", nonce), new Mode("SM4/CCM/NoPadding", nonce),
                new Mode("SM4/CCM/NoPadding", new GCMParameterSpec(32, random(7))), new Mode("SM4/CCM/NoPadding", new GCMParameterSpec(128, random(12))));
    }

    static void ciphers() throws Exception {
        for (Mode mode : modes()) {
            boolean aead = mode.name.contains("CM/");
            for (int size : SIZES) {
                SecretKey key = new SecretKeySpec(random(16), mode.name); // as hutool names it
                Cipher ours = cipher(mode.name, HSM, Cipher.ENCRYPT_MODE, key, mode.spec), opener = cipher(mode.name, HSM, Cipher.DECRYPT_MODE, key, mode.spec);
                Cipher theirs = cipher(mode.name, BC, Cipher.ENCRYPT_MODE, key, mode.spec);
                for (Cipher each : aead ? List.of(ours, opener, theirs) : List.<Cipher>of()) {
                    each.updateAAD("header".getBytes());
                }
                byte[] message = random(size), sealed = theirs.doFinal(message), out = new byte[ours.getOutputSize(size)];
                ours.doFinal(message, size / 2, size - size / 2, out, ours.update(message, 0, size / 2, out));
                assert Arrays.equals(out, sealed) && Arrays.equals(opener.doFinal(sealed), message) : mode.name + size;
                if (aead) {
                    refused(AEADBadTagException.class, "tag", () -> opener.doFinal(sealed)); // The header is missing.
                    refused(IllegalStateException.class, "new IV", () -> ours.doFinal(message));
                }
            }
        }
        for (String name : List.of("SM4/NONE/NoPadding", "SM4/CTR/PKCS5Padding", "SM4/CFB8/NoPadding", "SM4/ECB/ZeroBytePadding")) {
            refused(GeneralSecurityException.class, "", () -> Cipher.getInstance(name, HSM));
        }
        SecretKey key = new SecretKeySpec(random(16), "SM4");
        refused(InvalidAlgorithmParameterException.class, "CCM", () -> cipher("SM4/CCM/NoPadding", HSM, Cipher.ENCRYPT_MODE, key, new IvParameterSpec(random(16))));
        refused(IllegalBlockSizeException.class, "length",
                () -> cipher("SM4/CCM/NoPadding", HSM, Cipher.ENCRYPT_MODE, key, new IvParameterSpec(random(13))).doFinal(new byte[1 << 16]));

        KeyPair pair = pair("EC", HSM, CURVE);
        byte[] message = random(40), sealed = cipher("SM2withSM3", BC, Cipher.ENCRYPT_MODE, pair.getPublic(), null).doFinal(message);
        assert Arrays.equals(cipher("SM2withSM3", HSM, Cipher.DECRYPT_MODE, pair.getPrivate(), null).doFinal(sealed), message);
    }

    static void macs() throws Exception {
        for (String name : List.of("HmacSM3", "HMAC-SM3", "HMAC/SM3", "SM4-CMAC", "SM4CMAC")) {
            Mac ours = Mac.getInstance(name, HSM);
            for (int size : SIZES) {
                SecretKey key = new SecretKeySpec(random(name.startsWith("SM4") ? 16 : 1 + size % 199), size == 0 ? "RAW" : name);
                byte[] message = random(size), theirs = mac(name, BC, key, message);
                ours.init(key);
                ours.update(random(20_000));
                ours.reset();
                ours.update(message, 0, size / 2);
                ours.update(java.nio.ByteBuffer.wrap(message, size / 2, size - size / 2));
                assert Arrays.equals(ours.doFinal(), theirs) && Arrays.equals(ours.doFinal(message), theirs) && ours.getMacLength() == theirs.length : name + size;
            }
        }
        for (int size : new int[] {1, 16, 33, 70_000}) {
            byte[] key = random(16), message = random(size), theirs = new byte[16];
            var reference = new CBCBlockCipherMac(new SM4Engine(), 128);
            reference.init(new KeyParameter(key));
            reference.update(message, 0, size);
            reference.doFinal(theirs, 0);
            assert Arrays.equals(mac("SM4-CBC-MAC", HSM, new SecretKeySpec(key, "SM4"), message), theirs) : size;
        }
        refused(InvalidKeyException.class, "refuses", () -> mac("SM4-CMAC", HSM, new SecretKeySpec(random(15), "SM4"), new byte[1]));
        refused(InvalidKeyException.class, "HMAC", () -> mac("HmacSM3", HSM, KeyGenerator.getInstance("SM4", HSM).generateKey(), new byte[1]));

        KeyStore store = KeyStore.getInstance("WarpHSM", HSM);
        store.load(null, null);
        assert store.entryInstanceOf("mac", KeyStore.SecretKeyEntry.class) && mac("HmacSM3", HSM, store.getKey("mac", null), new byte[1]).length == 32;
        SecretKey given = new SecretKeySpec(random(32), "HmacSM3");
        store.setKeyEntry("given", given, null, null);
        same(store.getKey("given", null), given);
    }

    static void signatures() throws Exception {
        KeyPair pair = pair("EC", HSM, CURVE);
        var alice = new SM2ParameterSpec("alice".getBytes());
        byte[] signed = sign(signature("SM3withSM2", HSM, alice), pair.getPrivate(), new byte[0]);
        assert verifies(signature("SM3withSM2", BC, alice), pair.getPublic(), new byte[0], signed);
    }

    static void agreement() throws Exception {
        KeyPair own = pair("SM2", HSM, Purpose.AGREEMENT), peer = pair("EC", BC, CURVE), peerOneTime = pair("EC", BC, CURVE);
        KeyAgreement ours = KeyAgreement.getInstance("SM2", HSM);
        for (boolean initiator : new boolean[] {true, false}) {
            ours.init(own.getPrivate(), new Exchange(initiator, new Identity("ours"), new Identity("theirs"), 16));
            for (boolean onToken : new boolean[] {true, false}) {
                refused(IllegalStateException.class, "last phase", ours::generateSecret);
                refused(IllegalStateException.class, "first phase", () -> ours.doPhase(peerOneTime.getPublic(), true));
                PublicKey oneTime = (PublicKey) ours.doPhase(peer.getPublic(), false);
                byte[] offCurve = peerOneTime.getPublic().getEncoded();
                offCurve[offCurve.length - 1] ^= 1;
                PublicKey forged = KeyFactory.getInstance("SM2", HSM).generatePublic(new X509EncodedKeySpec(offCurve));
                refused(InvalidKeyException.class, "refuses", () -> ours.doPhase(forged, true));
                ours.doPhase(peerOneTime.getPublic(), true);

                SM2KeyExchange theirs = new SM2KeyExchange();
                theirs.init(new ParametersWithID(new SM2KeyExchangePrivateParameters(!initiator, privateOf(peer), privateOf(peerOneTime)), "theirs".getBytes()));
                byte[] secret = theirs.calculateKey(128, new ParametersWithID(new SM2KeyExchangePublicParameters(publicOf(own.getPublic()), publicOf(oneTime)), "ours".getBytes()));
                refused(ShortBufferException.class, "16", () -> ours.generateSecret(new byte[16], 1));
                if (onToken) {
                    SecretKey key = ours.generateSecret("SM4");
                    assert key.getEncoded() == null;
                    same(key, new SecretKeySpec(secret, "SM4"));
                } else {
                    assert Arrays.equals(ours.generateSecret(), secret);
                }
            }
        }
        refused(InvalidKeyException.class, "AGREEMENT", () -> ours.init(pair("SM2", HSM, CURVE).getPrivate(), new Exchange(true, new Identity(""), new Identity(""), 16)));
    }

    static ECPrivateKeyParameters privateOf(KeyPair pair) throws Exception {
        return (ECPrivateKeyParameters) ECUtil.generatePrivateKeyParameter(pair.getPrivate());
    }

    static ECPublicKeyParameters publicOf(PublicKey key) throws Exception {
        return (ECPublicKeyParameters) ECUtil.generatePublicKeyParameter(key);
    }

    static org.bouncycastle.crypto.Wrapper padded(boolean wraps, SecretKey outer) {
        var wrapper = new RFC5649WrapEngine(new SM4Engine());
        wrapper.init(wraps, new KeyParameter(outer.getEncoded()));
        return wrapper;
    }

    /** Keys whose bytes the program has. */
    static void programsKeys() throws Exception {
        SecretKey outer = new SecretKeySpec(random(16), "SM4"), inner = new SecretKeySpec(random(24), "AES");
        for (Mode mode : modes()) {
            byte[] theirs = cipher(mode.name, BC, Cipher.WRAP_MODE, outer, mode.spec).wrap(inner);
            assert Arrays.equals(cipher(mode.name, HSM, Cipher.WRAP_MODE, outer, mode.spec).wrap(inner), theirs) : mode.name;
            assert cipher(mode.name, HSM, Cipher.UNWRAP_MODE, outer, mode.spec).unwrap(theirs, "AES", Cipher.SECRET_KEY).equals(inner) : mode.name;
        }
        PrivateKey p256 = pair("EC", Security.getProvider("SunEC"), new ECGenParameterSpec("secp256r1")).getPrivate();
        byte[] wrapped = cipher("SM4WrapPad", HSM, Cipher.WRAP_MODE, outer, null).wrap(p256);
        assert Arrays.equals(padded(false, outer).unwrap(wrapped, 0, wrapped.length), p256.getEncoded());
        Cipher opener = cipher("SM4/KWP/NoPadding", HSM, Cipher.UNWRAP_MODE, outer, null);
        assert opener.unwrap(wrapped, "EC", Cipher.PRIVATE_KEY).equals(p256);
        wrapped[0] ^= 1;
        refused(InvalidKeyException.class, "WRAPPED_KEY_INVALID", () -> opener.unwrap(wrapped, "EC", Cipher.PRIVATE_KEY));
        refused(UnsupportedOperationException.class, "only wraps", () -> cipher("SM4KWP", HSM, Cipher.ENCRYPT_MODE, outer, null));
    }

    /** Keys that the program never sees. */
    static void tokensKeys() throws Exception {
        SecretKey known = new SecretKeySpec(random(16), "SM4"), inner = secret("SM4", Purpose.EXTRACTABLE), outer = secret("SM4", Purpose.WRAPPING);
        byte[] wrapped = cipher("SM4KWP", HSM, Cipher.WRAP_MODE, known, null).wrap(inner);
        SecretKey value = new SecretKeySpec(padded(false, known).unwrap(wrapped, 0, wrapped.length), "SM4");
        same(inner, value);
        for (Mode mode : List.of(new Mode("SM4/ECB/NoPadding", null), new Mode("SM4/CBC/PKCS5Padding", new IvParameterSpec(random(16))))) {
            wrapped = cipher(mode.name, HSM, Cipher.WRAP_MODE, known, mode.spec).wrap(inner);
            assert cipher(mode.name, BC, Cipher.UNWRAP_MODE, known, mode.spec).unwrap(wrapped, "SM4", Cipher.SECRET_KEY).equals(value);
            refused(InvalidKeyException.class, "KWP", () -> cipher(mode.name, HSM, Cipher.WRAP_MODE, outer, mode.spec).wrap(inner));
        }

        Cipher wraps = cipher("SM4KWP", HSM, Cipher.WRAP_MODE, outer, null), unwraps = cipher("SM4KWP", HSM, Cipher.UNWRAP_MODE, outer, null);
        for (SecretKey key : List.of(inner, known, secret("HmacSM3", Purpose.EXTRACTABLE))) {
            Key back = unwraps.unwrap(wraps.wrap(key), key.getAlgorithm(), Cipher.SECRET_KEY);
            assert back.getEncoded() == null;
            same(back, key);
        }
        KeyPair moving = pair("SM2", HSM, Purpose.EXTRACTABLE);
        assert ((TokenKey) unwraps.unwrap(wraps.wrap(moving.getPrivate()), "EC", Cipher.PRIVATE_KEY)).getPublicKey().equals(moving.getPublic());
        refused(InvalidKeyException.class, "EXTRACTABLE", () -> wraps.wrap(KeyGenerator.getInstance("SM4", HSM).generateKey()));
        refused(InvalidKeyException.class, "WRAPPING", () -> cipher("SM4KWP", HSM, Cipher.WRAP_MODE, inner, null).wrap(inner));
        refused(NoSuchAlgorithmException.class, "SM4", () -> unwraps.unwrap(wraps.wrap(inner), "AES", Cipher.SECRET_KEY));

        KeyPair stranger = pair("EC", BC, CURVE), own = pair("SM2", HSM, Purpose.WRAPPING);
        wrapped = cipher("SM2withSM3", HSM, Cipher.WRAP_MODE, stranger.getPublic(), null).wrap(inner);
        assert Arrays.equals(cipher("SM2", BC, Cipher.DECRYPT_MODE, stranger.getPrivate(), null).doFinal(wrapped), value.getEncoded());
        wrapped = cipher("SM2", BC, Cipher.ENCRYPT_MODE, own.getPublic(), null).doFinal(known.getEncoded());
        Key arrived = cipher("SM2withSM3", HSM, Cipher.UNWRAP_MODE, own.getPrivate(), null).unwrap(wrapped, "SM4", Cipher.SECRET_KEY);
        assert arrived.getEncoded() == null;
        same(arrived, known);
    }

    /** The name "EC" must not turn a program's P-256 keys into SM2 keys. */
    static void firstProvider() throws Exception {
        Security.insertProviderAt(HSM, 1);
        KeyPairGenerator plain = KeyPairGenerator.getInstance("EC"), sized = KeyPairGenerator.getInstance("EC"), named = KeyPairGenerator.getInstance("EC");
        sized.initialize(256);
        named.initialize(new ECGenParameterSpec("secp256r1"));
        for (KeyPairGenerator generator : List.of(plain, sized, named)) {
            assert !(generator.generateKeyPair().getPrivate() instanceof TokenKey);
        }
    }
}
