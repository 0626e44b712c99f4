-- Keeps writers out until the transaction ends. Readers, and so pg_dump, may go on.
begin;
set local lock_timeout = '10s';
do $$
declare
    name text;
begin
    for name in
        select c.oid::regclass from pg_class c join pg_namespace n on n.oid = c.relnamespace
        where c.relkind in ('r', 'p') and n.nspname !~ '^(pg_|information_schema$)'
            and pg_has_role(c.relowner, 'usage')
        order by c.oid
    loop
        execute format('lock table only %s in exclusive mode', name);
    end loop;
end $$;
