package io.github.warphsm;

import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProviderException;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.Stream;

/** Loads the library, and calls its functions through jni.c. */
final class Native {
    private static final String LIBRARY = Optional.ofNullable(System.getenv("WARPHSM_MODULE")).filter(name -> !name.isEmpty()).orElse("libwarphsm.so");
    private static boolean frontLoaded;
    private static long library;

    private Native() {}

    private static native long find(long library, byte[] name);

    private static native long invoke(long function, long a, long b, long c, long d, long e, long f, long g, long h);

    static native long address(ByteBuffer direct);

    static native ByteBuffer buffer(long address, int size);

    static native long word(long address, int index);

    static long call(long function, long... arguments) {
        long[] a = Arrays.copyOf(arguments, 8);
        return invoke(function, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    }

    static byte[] cString(String text) {
        return (text + '\0').getBytes(StandardCharsets.UTF_8);
    }

    static synchronized long function(String name) {
        try {
            if (!frontLoaded) {
                loadFront();
                frontLoaded = true;
            }
            if (library == 0) {
                library = find(0, cString(libraryPath()));
            }
            return find(library, cString(name));
        } catch (IOException | URISyntaxException | UnsatisfiedLinkError e) {
            throw new ProviderException("cannot load " + LIBRARY + ": " + e.getMessage(), e);
        }
    }

    /** The JVM loads native code only from a file, which may go as soon as it is loaded. */
    private static void loadFront() throws IOException {
        Path file = Files.createTempFile("warphsm-jni", ".so");
        try (InputStream front = Native.class.getResourceAsStream("jni.so")) {
            Files.write(file, front.readAllBytes());
            System.load(file.toAbsolutePath().toString());
        } finally {
            Files.delete(file);
        }
    }

    /** Looks beside the jar, as in the build tree; then in an installation's lib; then leaves it to the system. */
    private static String libraryPath() throws IOException, URISyntaxException {
        var jar = Native.class.getProtectionDomain().getCodeSource().getLocation();
        if (!jar.getProtocol().equals("file")) {
            return LIBRARY;
        }
        Path real = Path.of(jar.toURI()).toRealPath();
        return Stream.of(LIBRARY, "../../lib/" + LIBRARY)
                .map(real::resolveSibling)
                .filter(Files::exists)
                .map(Path::toString)
                .findFirst()
                .orElse(LIBRARY);
    }
}
