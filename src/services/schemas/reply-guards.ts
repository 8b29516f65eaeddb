// Tells the replies of the tools apart when they are read back from a transcript, which any version may have written.
import * as Schema from "effect/Schema";
import { Status } from "./record.ts";
import { Accepted, BatchSpawned, Listing, ResultPage, Waited } from "./replies.ts";

export const isReply = {
  status: Schema.is(Status),
  listing: Schema.is(Listing),
  page: Schema.is(ResultPage),
  accepted: Schema.is(Accepted),
  batch: Schema.is(BatchSpawned),
  waited: Schema.is(Waited),
};
