package dev.varroa;

/** Its message is for the user: the cause, and the fix where one is known. */
class Failure extends Exception {
    private static final long serialVersionUID = 1;

    Failure(String message) {
        super(message);
    }
}
