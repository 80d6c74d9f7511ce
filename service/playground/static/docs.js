// Swagger UI's own player asks for the address again, without the body or the key.
import {fileName} from "./files.js";

const withPlayer = (Original, {React}) => props => {
  const {content, contentType} = props, isFile = content instanceof Blob;
  const address = React.useMemo(() => isFile ? URL.createObjectURL(content) : "", [content]);
  React.useEffect(() => () => URL.revokeObjectURL(address), [address]);
  if (!isFile || /json|text/.test(contentType)) return React.createElement(Original, props);
  const name = fileName("speech", contentType);
  return React.createElement("div", null,
    React.createElement("h5", null, "Response body"),
    React.createElement("audio", {controls: true, src: address, style: {width: "100%"}, hidden: /\.(npy|pcm|.law)$/.test(name)}),
    React.createElement("p", null, React.createElement("a", {href: address, download: name}, `Download ${name}`)));
};

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#docs",
  validatorUrl: null,
  tryItOutEnabled: true,
  plugins: [() => ({wrapComponents: {responseBody: withPlayer}})],
});
