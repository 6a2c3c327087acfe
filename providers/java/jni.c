// The Java provider's way into C: it finds a function, and calls it. Java lays out the arguments.

#include <dlfcn.h>
#include <jni.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_io_github_warphsm_Native_##name
#define STATIC JNIEnv *env __attribute__((unused)), jclass class __attribute__((unused))

_Static_assert(sizeof(long) == 8 && sizeof(void *) == 8, "Java lays out PKCS#11 structures as 64-bit words");

// Opens the library of that name if library is 0, and else finds the function of that name in it.
NATIVE(jlong, find)(STATIC, jlong library, jbyteArray name) {
	jbyte *text = (*env)->GetByteArrayElements(env, name, NULL);
	if (!text)
		return 0;
	void *found = library ? dlsym((void *)library, (char *)text) : dlopen((char *)text, RTLD_NOW);
	(*env)->ReleaseByteArrayElements(env, name, text, JNI_ABORT);
	if (!found)
		(*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/UnsatisfiedLinkError"), dlerror());
	return (jlong)found;
}

// Every parameter in PKCS#11 is a word, and on x86-64 and AArch64 a function ignores spare ones.
NATIVE(jlong, invoke)(STATIC, jlong function, jlong a, jlong b, jlong c, jlong d, jlong e, jlong f, jlong g, jlong h) {
	return ((long (*)(long, long, long, long, long, long, long, long))function)(a, b, c, d, e, f, g, h);
}

NATIVE(jlong, address)(STATIC, jobject buffer) { return (jlong)(*env)->GetDirectBufferAddress(env, buffer); }

NATIVE(jobject, buffer)(STATIC, jlong address, jint size) { return (*env)->NewDirectByteBuffer(env, (void *)address, size); }

NATIVE(jlong, word)(STATIC, jlong address, jint index) { return ((const long *)address)[index]; }
