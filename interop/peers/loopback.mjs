// Preload for Node servers. server-everything binds every interface and has no option for the
// host, so every `listen` is put on a free loopback port, which is then printed for the rig.

import { Server } from "node:net";

const listen = Server.prototype.listen;

/** @param {unknown[]} args */
Server.prototype.listen = function (...args) {
  this.once("listening", () => {
    const { address, port } = /** @type {import("node:net").AddressInfo} */ (this.address());
    console.error(`listening on http://${address}:${port}`);
  });
  const callbacks = args.filter((arg) => typeof arg === "function");
  return Reflect.apply(listen, this, [0, "127.0.0.1", ...callbacks]);
};
