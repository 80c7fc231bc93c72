/** The words for columns that are tied to others. */
import type { Twins } from "../messages";
import type { Rows } from "./rows";

/** Such as "education_num and age", or nothing if the column stands alone. */
export function partnersOf({ columns }: Rows, twins: Twins[], column: number): string | undefined {
  const partners = twins.find((each) => each.column === column)?.partners;
  return partners && new Intl.ListFormat("en").format(partners.map((partner) => columns[partner].name));
}
