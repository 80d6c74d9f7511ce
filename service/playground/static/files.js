// Names for downloads.
const SUFFIXES = {mpeg: "mp3", ogg: "opus", basic: "ulaw", "x-alaw-basic": "alaw", "x-npy": "npy"};

// The text's first words, and the suffix of the media type.
export function fileName(text, mediaType) {
  const words = text.slice(0, 400).replace(/<[^>]*>?/g, " ").toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["speech"];
  const subtype = mediaType.split(/[/;]/)[1];
  return `${words.slice(0, 5).join("-").slice(0, 60)}.${SUFFIXES[subtype] ?? subtype}`;
}
