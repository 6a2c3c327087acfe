import io.github.warphsm.WarpHSM;
import java.security.*;
import java.security.spec.*;
import java.util.Random;
import javax.crypto.Cipher;
import org.bouncycastle.jce.provider.BouncyCastleProvider;

/** What the programs share: both providers, and the JCA's steps as single calls. */
class Fixture {
    static final WarpHSM HSM = new WarpHSM();
    static final Provider BC = new BouncyCastleProvider();
    static final ECGenParameterSpec CURVE = new ECGenParameterSpec("sm2p256v1");
    static final Random RANDOM = new Random(1);

    interface Action {
        void run() throws Exception;
    }

    static void runAll(Action... checks) throws Exception {
        for (Action check : checks) {
            check.run();
        }
        System.out.println(Fixture.class.desiredAssertionStatus() ? "all checks passed" : "assertions are off");
    }

    static Exception refused(Class<? extends Exception> type, String text, Action action) {
        try {
            action.run();
        } catch (Exception e) {
            assert type.isInstance(e) && String.valueOf(e.getMessage()).contains(text) : e;
            return e;
        }
        throw new AssertionError("no " + type + " about " + text);
    }

    static Exception refused(Class<? extends Exception> type, Action action) {
        return refused(type, "", action);
    }

    static byte[] random(int size) {
        byte[] bytes = new byte[size];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static Signature signature(String name, Provider provider, AlgorithmParameterSpec id) throws Exception {
        Signature signature = Signature.getInstance(name, provider);
        if (id != null) {
            signature.setParameter(id);
        }
        return signature;
    }

    static byte[] sign(Signature signer, PrivateKey with, byte[] message) throws Exception {
        signer.initSign(with);
        signer.update(message);
        return signer.sign();
    }

    static boolean verifies(Signature verifier, PublicKey with, byte[] message, byte[] signature) throws Exception {
        verifier.initVerify(with);
        verifier.update(message);
        return verifier.verify(signature);
    }

    static Cipher cipher(String name, Provider provider, int mode, Key with, AlgorithmParameterSpec spec) throws Exception {
        Cipher cipher = Cipher.getInstance(name, provider);
        cipher.init(mode, with, spec);
        return cipher;
    }

    static KeyPair pair(String algorithm, Provider provider, AlgorithmParameterSpec spec) {
        try {
            KeyPairGenerator generator = KeyPairGenerator.getInstance(algorithm, provider);
            if (spec != null) {
                generator.initialize(spec);
            }
            return generator.generateKeyPair();
        } catch (GeneralSecurityException e) {
            throw new AssertionError(e);
        }
    }
}
