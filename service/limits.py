"""Every limit on a request. Each is set above real use: a chapter has about 100,000 characters."""

MAX_CONNECTIONS = 4096
MAX_HEADER_BYTES = 80 * 2**10  # includes the URL, of which the parser accepts 64 KiB
HEADER_TIMEOUT_SECONDS = 20
BODY_BYTES, BODY_SECONDS = 4 * 2**20, 60
MEL_BYTES = 32 * 2**20  # the body of /vocode: 20 minutes of 80 bands
MEL_FRAMES = 10**6  # of any mel, which is three hours
TEXT_CHARACTERS = 200_000  # in one request, a list's texts together
TRACED_CHARACTERS = 5_000  # with alignments, whose matrices dwarf the audio
LIST_LENGTH = 1_000
PHONEMES = 30_000  # half an hour of speech, which is about all that fits a body
TAGS = 2_000  # of Cartesia's, in one message
LEXICON_ENTRIES = 10_000
DECODER_STEPS = 10_000
AUDIO_SECONDS = 5 * 3600  # in a whole reply

MESSAGE_BYTES = 2**18  # on a socket
SOCKETS, TURNS_A_SOCKET, WAITING_FLUSHES = 1_000, 32, 10_000
# A turn that gets no text is ended, and then a socket without turns. LiveKit keeps one for 300 s.
IDLE_TURN_SECONDS, IDLE_SOCKET_SECONDS = 300, 600

# Memory for all requests together: their bodies, and their replies until those are delivered.
HELD_BYTES = 860 * 10**6
SMALL_REPLIES_BYTES = 50 * 10**6  # of that, for requests that hold little
REPLY_BYTES = 800 * 10**6  # five hours of wav at 22,050 Hz
# A caller who has taken nothing for this long gives way. Its own system may hold this many bytes
# before it asks for more, so a listener also has the time that those take to play.
STALL_SECONDS, UNSEEN_BYTES = 10, 200_000
